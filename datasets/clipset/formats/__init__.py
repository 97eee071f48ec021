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
    "realestate10k": "clipset.formats.realestate10k",
    "pixelsplat": "clipset.formats.pixelsplat",
    "cameractrl": "clipset.formats.cameractrl",
    "cami2v": "clipset.formats.cameractrl",
    "colmap": "clipset.formats.colmap",
    "nerfstudio": "clipset.formats.nerfstudio",
    "ply": "clipset.formats.ply",
    "tum": "clipset.formats.tum",
}


def format_named(name: str) -> "Format":
    if name not in FORMATS:
        raise InputError(f"no format is named {name!r}; there are {', '.join(FORMATS)}")
    return import_module(entry).FORMAT if isinstance(entry := FORMATS[name], str) else entry
