"""KITTI odometry: `sequences/NN/`, with the poses of its camera 0 in `poses/NN.txt`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from clipset.cameras import rigid
from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import opencv_camera
from clipset.formats.reading.scene_files import number_rows, numbered_files
from clipset.formats.reading.views import ImageFolder, ImageScene, SceneImages, View, Views
from clipset.formats.trajectories import read_poses
from clipset.store.storage import Location
from clipset.video.media import Times

CALIBRATION, TIMES = "calib.txt", "times.txt"
# Left before right, and colour before grey.
CAMERAS = ("image_2", "image_0", "image_3", "image_1")
FRAME_US = 100_000


class KittiScene(ImageScene):
    __slots__ = ()
    layout = "KITTI"


def find_sequences(found: Found) -> Iterator[Source]:
    if not (markers := found.marked({CALIBRATION, TIMES})):
        return
    times = {file.parent: file for file in markers if file.name.lower() == TIMES}
    # The poses are a download of their own, which may have been unpacked elsewhere.
    apart = {file.name: file for file in found.files if file.parent.name == "poses"}
    claimed: list[Location] = []
    for calibration in (file for file in markers if file.name.lower() == CALIBRATION):
        scene = calibration.parent
        if not (cameras := [scene / n for n in CAMERAS if scene / n in found.image_folders]):
            continue
        name = f"{scene.name}.txt"
        near = scene.parent.parent / "poses" / name, scene / "poses.txt", scene / name
        poses = next((file for file in near if file.is_file()), apart.get(name))
        folders = (ImageFolder(cameras[0], "", found.image_folders[cameras[0]]),)
        media = SceneImages(scene, calibration, folders, _Reader(poses, times.get(scene)))
        side_files = tuple(filter(None, (calibration, times.get(scene))))
        yield KittiScene(found.id_of(scene), found.top, media, poses, side_files=side_files)
        claimed += chain(cameras, side_files, filter(None, [poses]), [scene / "velodyne"])
    found.claim(claimed)


@dataclass(frozen=True)
class _Reader:
    poses: Location | None
    times: Location | None

    def __call__(self, scene: SceneImages) -> Views:
        folder = scene.folders[0].path
        if not (images := numbered_files(folder)):
            raise InputError(f"{folder}: its images are not named by their numbers")
        projection = _projection(scene.index, f"P{folder.name[-1]}")
        camera = opencv_camera(projection, None, str(scene.index))
        # The last column is where this camera stands beside camera 0.
        from_first = rigid(np.eye(3), np.linalg.solve(projection[:, :3], projection[:, 3]))
        poses = from_first @ read_poses(self.poses).camera_from_world if self.poses else []
        views = [
            View(file, poses[line] if line < len(poses) else None, camera)
            for file, line in zip(images.values(), _lines(list(images), len(poses)), strict=True)
        ]
        return Views(views, self._times_us(list(images)), is_in_metres=True)

    def _times_us(self, numbers: list[int]) -> Times:
        if self.times is None:
            return np.array(numbers) * FRAME_US
        rows = [row for _, row in number_rows(self.times)]
        if any(len(row) > 1 for row in rows):
            raise InputError(f"{self.times}: expected one number a line, with a decimal point")
        seconds = np.ravel(rows)
        if max(lines := _lines(numbers, len(seconds))) >= len(seconds):
            raise InputError(
                f"{self.times}: has {len(seconds)} times, and none for image {numbers[-1]}"
            )
        if not (np.diff(seconds, prepend=-1e-5) >= 1e-6).all() or not seconds[-1] * 1e6 < 2**53:
            raise InputError(f"{self.times}: expected seconds that rise from line to line")
        return np.rint(seconds[lines] * 1e6).astype(np.int64)


def _lines(numbers: list[int], line_count: int) -> list[int]:
    """Each image's line: its number, unless the file was cut to these images."""
    return list(range(line_count)) if line_count == len(numbers) else numbers


def _projection(path: Location, label: str) -> np.ndarray:
    numbers = dict(number_rows(path)).get(label, [])
    if len(numbers) != 12 or not np.isfinite(numbers).all() or numbers[8:11] != [0, 0, 1]:
        raise InputError(f"{path}: has no line {label}: with a 3x4 projection matrix")
    return np.reshape(numbers, (3, 4))


FORMAT = Format(find=find_sequences, markers=frozenset({CALIBRATION, TIMES}))
