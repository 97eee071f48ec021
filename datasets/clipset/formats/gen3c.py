"""GEN3C's input for a video: `rgb.mp4`, with its cameras, depth and masks in numpy's archives."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path
from typing import IO

import numpy as np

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
from clipset.formats.writing.even_video import frame_rate
from clipset.formats.writing.fitting import fitted_frames, fitted_map, half_floats, opencv_matrices
from clipset.formats.writing.scene import Scene, UnfitClipError
from clipset.store.clip import one_by_one
from clipset.support.names import stem_and_suffix
from clipset.video import write_video
from clipset.video.media import Video

VIDEO, CAMERAS = "rgb.mp4", "camera.npz"
# What its model generates at once. Its loader neither resizes nor cuts.
FRAMES, SIZE = 121, (704, 1280)
_X264 = {"preset": "veryfast"}


class Gen3cSource(Source):
    __slots__ = ()
    media: Video
    layout = "GEN3C"

    def reference(self) -> Poses:
        camera_from_world = checked_poses(self.path, *read_arrays(self.path, w2c=(4, 4)))
        frames = np.arange(len(camera_from_world))
        return poses_of_frames(self.path, self.media, frames, camera_from_world)

    def calibration(self) -> Calibration:
        return calibration_of(self.path, read_arrays(self.path, w2c=(4, 4), intrinsics=(3, 3))[1])


def find_gen3c(found: Found) -> list[Source]:
    if not (cameras := {file.parent: file for file in found.marked({CAMERAS})}):
        return []
    videos = [file for file in found.files if file.name == VIDEO and file.parent in cameras]
    found.claim(v.parent / name for v in videos for name in (VIDEO, CAMERAS, "*.npz"))
    return [
        Gen3cSource(
            stem_and_suffix(found.id_of(video))[0], found.top, Video(video), cameras[video.parent]
        )
        for video in videos
    ]


def export_gen3c(scene: Scene, folder: Path) -> None:
    """A folder for each stretch of `FRAMES`. The last one reaches back, so that it is as long."""
    if not scene.clip.has_depth:
        raise UnfitClipError("no depth")
    count = len(scene.numbers)
    for start in sorted({*range(0, count - FRAMES, FRAMES), max(0, count - FRAMES)}):
        name = f"{scene.name}+{scene.numbers[start]}" if start else scene.name
        _write_stretch(scene, slice(start, start + FRAMES), folder / name)


def _write_stretch(scene: Scene, views: slice, folder: Path) -> None:
    folder.mkdir()
    numbers = scene.numbers[views]
    times_us = np.arange(FRAMES) * round(1e6 / frame_rate(scene.trajectory.timestamps_us))
    write_video(folder / VIDEO, _padded(fitted_frames(scene, numbers, SIZE)), times_us, _X264)
    w2c, intrinsics = (
        np.array(list(_padded(each[views])), np.float32)
        for each in (scene.trajectory.camera_from_world, opencv_matrices(scene, SIZE))
    )
    np.savez(folder / CAMERAS, w2c=w2c, intrinsics=intrinsics)
    depths = one_by_one(scene.clip.depth, numbers)
    fitted = (half_floats(fitted_map(scene, each * scene.scale, SIZE)) for each in depths)
    with (
        _archive(folder, "depth", "<f2") as depth_file,
        _archive(folder, "mask", "|b1") as mask_file,
    ):
        for depth in _padded(fitted):
            depth_file.write(depth.tobytes())
            mask_file.write((depth.view(np.uint16) > 0).tobytes())


def _padded(items: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """A short clip holds its last frame, as GEN3C's own loader of ViPE's results has it do."""

    def holding_the_last() -> Iterator[np.ndarray]:
        for item in items:
            yield item
        yield from repeat(item)

    return islice(holding_the_last(), FRAMES)


@contextmanager
def _archive(folder: Path, name: str, dtype: str) -> Iterator[IO[bytes]]:
    """What `np.savez_compressed` writes, to be filled frame by frame: the whole is 200 MB."""
    with (
        zipfile.ZipFile(
            folder / f"{name}.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as zipped,
        zipped.open(f"{name}.npy", "w") as file,
    ):
        header = {"descr": dtype, "fortran_order": False, "shape": (FRAMES, *SIZE)}
        np.lib.format.write_array_header_1_0(file, header)
        yield file


FORMAT = Format(
    frozenset({".mp4"}), find_gen3c, export_gen3c, has_depth=True, markers=frozenset({CAMERAS})
)
