"""A capture of the iPhone app Stray Scanner: a video, ARKit's poses and the LiDAR's depth."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import Calibration, Camera, Size, opencv_camera
from clipset.formats.reading.heads import HEAD_BYTES
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.scene_files import ArrayOrImageDepth, files_of, numbered_files
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.sensor_camera import sensor_camera
from clipset.formats.trajectories import read_poses
from clipset.formats.trajectories.frames import poses_of_video
from clipset.store.storage import Location
from clipset.support.names import stem_and_suffix
from clipset.support.tables import read_table
from clipset.video import iter_frames
from clipset.video.media import Video
from clipset.video.timeline import hides_first_frame

VIDEO, CALIBRATION, POSES = "rgb.mp4", "camera_matrix.csv", "odometry.csv"
SENSOR_SIZES = [(1920, 1440)]
FULL_CONFIDENCE = 2
_INTRINSICS = ("fx", "fy", "cx", "cy")


class Capture(Source):
    """Its side files are the camera matrix and, where that holds no poses, the odometry."""

    __slots__ = ()
    media: Video
    layout = "Stray Scanner"

    @property
    def has_poses(self) -> bool:
        return self.pose_file is not None

    def reference(self) -> Poses | None:
        if self.pose_file is None:
            return None
        poses = replace(read_poses(self.pose_file, by_frame=True), metres_per_unit=1.0)
        if hidden := self._hidden_frames():
            rows = np.arange(len(poses.camera_from_world))
            numbers = (rows if poses.frames is None else poses.frames) - hidden
            cameras = poses.camera_from_world[numbers >= 0]
            poses = replace(poses, camera_from_world=cameras, frames=numbers[numbers >= 0])
        return poses_of_video(poses, self.media.timestamps_us())

    def calibration(self) -> Calibration:
        """The camera matrix is the last frame's, and focusing changes it from frame to frame."""
        file = self.side_files[0]
        last = sensor_camera(file, SENSOR_SIZES, self._video_size)
        if not (own := self._cameras(last.size)):
            return Calibration([last], str(file))
        poses, count = self.reference(), len(self.media.timestamps_us())
        frames = np.arange(count) if poses is None else np.asarray(poses.frame_numbers)
        numbers = frames + self._hidden_frames()
        return Calibration([own.get(number, last) for number in numbers.tolist()], str(file))

    def sensor_depth(self) -> SensorDepth:
        folder, hidden = self.media.path.parent, self._hidden_frames()
        depth, confidence = (
            {number - hidden: file for number, file in numbered_files(folder / name).items()}
            for name in ("depth", "confidence")
        )
        return ArrayOrImageDepth(
            depth, confidence_files=confidence, full_confidence=FULL_CONFIDENCE
        )

    def _hidden_frames(self) -> int:
        """The app times its frame 0 before the video's start, so that no player shows it.

        A copy that was encoded again has lost it, and has one frame fewer than were recorded.
        """
        recorded = [*self._odometry(), *numbered_files(self.media.path.parent / "depth")]
        is_one_short = max(recorded, default=0) == len(self.media.timestamps_us())
        return int(is_one_short or hides_first_frame(self.media.path))

    def _odometry(self) -> dict[int, tuple[str, list[str | None]]]:
        """By frame: the place of its row, and its intrinsics, which early versions lack."""
        if (file := self.pose_file or next(iter(self.side_files[1:]), None)) is None:
            return {}
        table = read_table(file, ("frame", "qw"), _INTRINSICS)
        rows = enumerate(zip(*map(table.values, ("frame", *_INTRINSICS)), strict=True))
        return {
            int(frame): (table.place(row), cells)
            for row, (frame, *cells) in rows
            if frame and frame.isdecimal()
        }

    def _cameras(self, size: Size | None) -> dict[int, Camera]:
        cameras = {}
        for frame, (place, cells) in self._odometry().items():
            try:
                numbers = [float(cell.replace(",", ".")) for cell in cells if cell]
            except ValueError as error:
                raise InputError(f"{place}: {error}") from None
            if len(numbers) == len(_INTRINSICS):
                fx, fy, cx, cy = numbers
                cameras[frame] = opencv_camera(np.array([[fx, 0, cx], [0, fy, cy]]), size, place)
        return cameras

    def _video_size(self) -> Size:
        _, image = next(iter_frames(self.media.path))
        return image.shape[1], image.shape[0]


def find_captures(found: Found) -> Iterator[Source]:
    claimed, calibrations = [], found.marked({CALIBRATION})
    free = set(found.files if calibrations else ())
    for calibration in calibrations:
        files = {file.name.lower(): file for file in files_of(calibration.parent)}
        if files.get(VIDEO) not in free:
            continue
        maps = tuple(files[name] for name in ("depth", "confidence") if name in files)
        odometry = (files[POSES],) if POSES in files else ()
        is_untracked = odometry and found.cache.read_each(holds_no_poses, [odometry])[0] is True
        yield Capture(
            stem_and_suffix(found.id_of(files[VIDEO]))[0],
            found.top,
            Video(files[VIDEO]),
            None if is_untracked else files.get(POSES),
            side_files=(calibration, *odometry) if is_untracked else (calibration,),
            depth_files=maps if "depth" in files else (),
        )
        own = VIDEO, CALIBRATION, POSES, "imu.csv", "distortion"
        claimed += [*maps, *(files[name] for name in own if name in files)]
    found.claim(claimed)


def holds_no_poses(odometry: Location) -> bool:
    """A phone without LiDAR records either depth or poses, and writes NaN for those."""
    with odometry.open("rb", 0) as file:
        rows = file.read(HEAD_BYTES).lower().splitlines()[1:3]
    return bool(rows) and all(b"nan" in row for row in rows)


FORMAT = Format(frozenset({".mp4"}), find_captures, markers=frozenset({CALIBRATION, POSES}))
