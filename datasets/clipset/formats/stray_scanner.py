"""A capture of the iPhone app Stray Scanner: a video, ARKit's poses and the LiDAR's depth."""

from collections.abc import Iterator
from dataclasses import replace

from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import Calibration, Size
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.scene_files import (
    ArrayOrImageDepth,
    files_of,
    numbered_files,
)
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.sensor_camera import sensor_camera
from clipset.formats.trajectories import read_poses
from clipset.formats.trajectories.frames import poses_of_video
from clipset.support.names import stem_and_suffix
from clipset.video import iter_frames
from clipset.video.media import Video

VIDEO, CALIBRATION, POSES = "rgb.mp4", "camera_matrix.csv", "odometry.csv"
SENSOR_SIZES = [(1920, 1440)]
FULL_CONFIDENCE = 2


class Capture(Source):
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
        return poses_of_video(poses, self.media.timestamps_us())

    def calibration(self) -> Calibration:
        file = self.side_files[0]
        return Calibration([sensor_camera(file, SENSOR_SIZES, self._video_size)], str(file))

    def sensor_depth(self) -> SensorDepth:
        folder = self.media.path.parent
        depth, confidence = (numbered_files(folder / name) for name in ("depth", "confidence"))
        return ArrayOrImageDepth(
            depth, confidence_files=confidence, full_confidence=FULL_CONFIDENCE
        )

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
        yield Capture(
            stem_and_suffix(found.id_of(files[VIDEO]))[0],
            found.top,
            Video(files[VIDEO]),
            files.get(POSES),
            side_files=(calibration,),
            depth_files=maps if "depth" in files else (),
        )
        claimed += [
            *maps,
            *(files[n] for n in (VIDEO, CALIBRATION, POSES, "imu.csv") if n in files),
        ]
    found.claim(claimed)


FORMAT = Format(frozenset({".mp4"}), find_captures, markers=frozenset({CALIBRATION, POSES}))
