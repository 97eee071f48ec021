"""The layouts of other tools and datasets. Each is a module that defines `FORMAT`."""

from importlib import import_module
from typing import TYPE_CHECKING

from clipset.errors import InputError

if TYPE_CHECKING:
    from clipset.formats.interface import Format

# A later format has first pick of an input's files, so the most general comes first.
FORMATS: dict[str, "str | Format"] = {
    "frames": "clipset.formats.frames",
    "video": "clipset.formats.video",
    "video-with-trajectory": "clipset.formats.video_with_trajectory",
    "vipe": "clipset.formats.vipe",
    "gen3c": "clipset.formats.gen3c",
    "stray-scanner": "clipset.formats.stray_scanner",
    "realestate10k": "clipset.formats.realestate10k",
    "pixelsplat": "clipset.formats.pixelsplat",
    "cameractrl": "clipset.formats.cameractrl",
    "cami2v": "clipset.formats.cameractrl",
    "videox-fun": "clipset.formats.videox_fun",
    "colmap": "clipset.formats.colmap",
    "nerfstudio": "clipset.formats.nerfstudio",
    "ply": "clipset.formats.ply",
    "tum": "clipset.formats.tum",
    "tum-rgbd": "clipset.formats.tum_rgbd",
    "kitti": "clipset.formats.kitti",
    "scannet": "clipset.formats.scannet",
}
# For the help of `c2v export`, which would be slow if it imported every format to ask.
READ_ONLY = frozenset(
    {"frames", "video", "video-with-trajectory", "tum-rgbd", "kitti", "scannet", "stray-scanner"}
)


def format_named(name: str) -> "Format":
    if name not in FORMATS:
        raise InputError(f"no format is named {name!r}; there are {', '.join(FORMATS)}")
    return import_module(entry).FORMAT if isinstance(entry := FORMATS[name], str) else entry
