"""ViPE's results: a folder for each kind of file, with a file for each video in it."""

import struct
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from clipset.cameras import invert, pinhole
from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.arrays import (
    calibration_of,
    checked_poses,
    poses_of_frames,
    read_arrays,
)
from clipset.formats.reading.calibration import Calibration
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.scene_files import files_of
from clipset.formats.writing.even_video import frame_rate, write_evenly
from clipset.formats.writing.fitting import fitted_map, half_floats, opencv_matrices
from clipset.formats.writing.scene import Scene, write_lines
from clipset.masks import MaskLabel
from clipset.store.clip import one_by_one
from clipset.store.storage import Location
from clipset.support.names import stem_and_suffix
from clipset.video.media import Video

# ViPE knows the sky by this word, and takes every other instance for something that moves.
_PHRASES = {
    MaskLabel.STATIC: "background",
    MaskLabel.MOVING: "moving",
    MaskLabel.SKY: "sky",
    MaskLabel.OVERLAY: "overlay",
}


class VipeSource(Source):
    __slots__ = ()
    media: Video
    layout = "ViPE"

    def reference(self) -> Poses:
        world_from_camera, frames = read_arrays(self.path, data=(4, 4), inds=())
        camera_from_world = invert(checked_poses(self.path, world_from_camera))
        return poses_of_frames(self.path, self.media, frames.astype(int), camera_from_world)

    def calibration(self) -> Calibration | None:
        if not self.side_files:
            return None
        (file,), (posed,) = self.side_files, read_arrays(self.path, inds=())
        numbers, frames = read_arrays(file, data=(4,), inds=())
        if (is_posed := np.isin(frames, posed)).sum() != len(posed):
            raise InputError(f"{file}: lacks frames that have a pose")
        return calibration_of(file, pinhole(*numbers[is_posed].T))


def find_results(found: Found) -> Iterator[Source]:
    @cache
    def archives(folder: Location) -> dict[str, Location]:
        return {
            file.name.removesuffix(".npz"): file
            for file in files_of(folder)
            if file.suffix == ".npz"
        }

    claimed = []
    for video in (
        file for file in found.files if file.parts[-2] == "rgb" and file.suffix == ".mp4"
    ):
        results = video.parent.parent
        if poses := archives(results / "pose").get(video.stem):
            lenses = tuple(filter(None, [archives(results / "intrinsics").get(video.stem)]))
            clip_id = stem_and_suffix(found.id_of(video))[0]
            yield VipeSource(clip_id, found.top, Video(video), poses, side_files=lenses)
            claimed += [
                video,
                *(results / kind for kind in ("pose", "intrinsics", "depth", "mask")),
            ]
    found.claim(claimed)


def export_vipe(scene: Scene, folder: Path) -> None:
    def path(kind: str, suffix: str) -> Path:
        (folder / kind).mkdir(exist_ok=True)
        return folder / kind / f"{scene.name}.{suffix}"

    clip, frames = scene.clip, np.array(scene.numbers)
    size = clip.height, clip.width
    write_evenly(path("rgb", "mp4"), clip.blob("video"), frame_rate(clip.timestamps_us))
    world_from_camera = invert(scene.trajectory.camera_from_world)
    lenses = opencv_matrices(scene, size)[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    for kind, data in {"pose": world_from_camera, "intrinsics": lenses}.items():
        np.savez(path(kind, "npz"), data=data.astype(np.float32), inds=frames)
    if "no_depth" not in clip.flags:
        maps = (half_floats(fitted_map(scene, each, size)) for each in scene.depth())
        _write_zip(path("depth", "zip"), "exr", map(_encode_exr, maps))
    if clip.has_masks:
        maps = (fitted_map(scene, each, size) for each in one_by_one(clip.masks, scene.numbers))
        _write_zip(path("mask", "zip"), "png", (cv2.imencode(".png", m)[1].tobytes() for m in maps))
        write_lines(path("mask", "txt"), (f"{int(n)}: {phrase}" for n, phrase in _PHRASES.items()))


def _write_zip(path: Path, suffix: str, files: Iterable[bytes]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, content in enumerate(files):
            archive.writestr(f"{number:05d}.{suffix}", content)


def _encode_exr(depth: np.ndarray) -> bytes:
    """An uncompressed OpenEXR image with the half-float channel Z, which OpenCV cannot write."""
    height, width = depth.shape
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = [
        (b"channels", b"chlist", b"Z\0" + struct.pack("<4i", 1, 0, 1, 1) + b"\0"),
        (b"compression", b"compression", b"\0"),
        (b"dataWindow", b"box2i", window),
        (b"displayWindow", b"box2i", window),
        (b"lineOrder", b"lineOrder", b"\0"),
        (b"pixelAspectRatio", b"float", struct.pack("<f", 1)),
        (b"screenWindowCenter", b"v2f", struct.pack("<2f", 0, 0)),
        (b"screenWindowWidth", b"float", struct.pack("<f", 1)),
    ]
    header = b"\x76\x2f\x31\x01\x02\0\0\0"
    for name, kind, value in attributes:
        header += b"%b\0%b\0%b%b" % (name, kind, struct.pack("<i", len(value)), value)
    lines = np.empty(height, [("y", "<i4"), ("bytes", "<i4"), ("depth", "<f2", (width,))])
    lines["y"], lines["bytes"], lines["depth"] = np.arange(height), 2 * width, depth
    offsets = len(header) + 1 + 8 * height + lines.itemsize * np.arange(height)
    return header + b"\0" + offsets.astype("<u8").tobytes() + lines.tobytes()


FORMAT = Format(frozenset({".mp4"}), find_results, export_vipe, has_depth=True, has_video=True)
