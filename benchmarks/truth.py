"""What is known about a clip in a folder of clips/NAME/NAME.mp4, NAME.txt and truth/NAME.npz."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Float32

from clipset.cameras import pinhole
from clipset.formats.pose_file import read_pose_file


@dataclass(frozen=True)
class Truth:
    """Each part is None where it is not known."""

    camera_from_world: Float[np.ndarray, "frame 4 4"] | None = None
    intrinsics: Float[np.ndarray, "frame 3 3"] | None = None
    depth: Float32[np.ndarray, "frame height width"] | None = None
    """Over the whole frame, at any size; 0 is unknown."""
    pasted: Bool[np.ndarray, "frame height width"] | None = None
    """Pixels that show nothing of the scene, so that any depth there is false."""


def read_truth(video: Path) -> Truth:
    pose_file, maps = video.with_suffix(".txt"), truth_file(video)
    arrays = dict(np.load(maps)) if maps.exists() else {}
    poses = read_pose_file(pose_file) if pose_file.exists() else None
    intrinsics = pinhole(*arrays["intrinsics"].T) if "intrinsics" in arrays else None
    if (depth := arrays.get("depth")) is not None:
        depth = depth.astype(np.float32) / (1000 if depth.dtype == np.uint16 else 1)
    if poses is None:
        return Truth(None, intrinsics, depth, arrays.get("pasted"))
    return Truth(poses.camera_from_world, poses.intrinsics, depth, arrays.get("pasted"))


def truth_file(video: Path) -> Path:
    return video.parents[2] / "truth" / f"{video.stem}.npz"
