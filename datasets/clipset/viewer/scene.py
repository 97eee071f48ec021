"""One clip in viser's scene: its points, its two paths, and the camera at the chosen time."""

from dataclasses import replace
from typing import Literal

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from clipset.cameras import centres, invert, scale_world, transform_points
from clipset.formats.writing.points import Cloud, lift
from clipset.pictures import ESTIMATE_BLUE, REFERENCE_GREEN, estimate_and_reference
from clipset.store.clip import Clip

Span = Literal["Whole clip", "Up to this frame", "This frame"]

# What a laptop's integrated graphics turn smoothly.
MAX_POINTS = 400_000
_CLOUD_FRAMES = 24
_MARKED_CAMERAS = 12
# In median depths.
_POINT_SIZE, _MARK_SIZE, _CAMERA_SIZE = 0.006, 0.015, 0.06


class ClipScene:
    """Reads the clip before it replaces what is shown, so that a damaged one changes nothing."""

    def __init__(self, scene: viser.SceneApi, clip: Clip) -> None:
        self.clip, self._scene = clip, scene
        # Units differ from clip to clip, and one size of point and camera must suit them all.
        self._scale = 1 / (clip.scores.get("median_depth") or 1.0)
        self._cloud = self._lift(_spread(len(clip), _CLOUD_FRAMES))
        self._drawn: object = None
        scene.reset()
        scene.set_up_direction("-y")
        estimate, reference = estimate_and_reference(clip)
        # The last is the one that depth agrees with.
        for name, cameras, colour in [
            ("reference", reference, REFERENCE_GREEN),
            ("estimate", estimate, ESTIMATE_BLUE),
        ]:
            if cameras is not None:
                self._cameras, self._colour = scale_world(cameras, self._scale), colour
                self._add_path(name)
        self._count = 0

    def threshold(self, percent: float) -> float:
        """The confidence below which at most this share of the clip's points lie."""
        confidence = self._cloud.confidence
        return float(np.percentile(confidence, percent, method="lower")) if len(confidence) else 0

    def show(self, frame: int, image: np.ndarray, span: Span, threshold: float) -> int:
        """Move to a frame, and return how many points are drawn."""
        self._add_camera("/now", frame, _CAMERA_SIZE, image)
        # The whole cloud is megabytes, which dragging through time need not send again.
        if (wanted := (span, span == "Whole clip" or frame, threshold)) != self._drawn:
            cloud = self._lift([frame]) if span == "This frame" else self._cloud
            last = frame if span == "Up to this frame" else len(self.clip)
            self._count = self._add_points(cloud, threshold, last)
            self._drawn = wanted
        return self._count

    def _lift(self, frames: list[int]) -> Cloud:
        """In the axes of the first camera, as the paths are."""
        cloud = lift(self.clip, frames, MAX_POINTS)
        points = transform_points(self.clip.camera_from_world[0], cloud.points) * self._scale
        return replace(cloud, points=points.astype(np.float32))

    def _add_points(self, cloud: Cloud, threshold: float, last_frame: int) -> int:
        is_shown = (cloud.confidence >= threshold) & (cloud.frame <= last_frame)
        self._scene.add_point_cloud(
            "/points",
            cloud.points[is_shown],
            cloud.colours[is_shown],
            point_size=_POINT_SIZE,
            precision="float32",
            point_shading="flat",
        )
        return int(is_shown.sum())

    def _add_path(self, name: str) -> None:
        positions = centres(self._cameras)
        segments = np.stack([positions[:-1], positions[1:]], axis=1)
        self._scene.add_line_segments(
            f"/{name}/path", segments, self._colour, thickness=3, thickness_units="screen"
        )
        for frame in _spread(len(positions), _MARKED_CAMERAS):
            self._add_camera(f"/{name}/{frame}", frame, _MARK_SIZE)

    def _add_camera(
        self, name: str, frame: int, size: float, image: np.ndarray | None = None
    ) -> None:
        world_from_camera = invert(self._cameras[frame])
        self._scene.add_camera_frustum(
            name,
            fov=2 * np.arctan(0.5 / self.clip.intrinsics[frame, 1, 1]),
            aspect=self.clip.width / self.clip.height,
            scale=size,
            thickness=1.5,
            thickness_units="screen",
            color=self._colour,
            image=image,
            format="jpeg",
            wxyz=Rotation.from_matrix(world_from_camera[:3, :3]).as_quat(scalar_first=True),
            position=world_from_camera[:3, 3],
        )


def _spread(frame_count: int, most: int) -> list[int]:
    return np.linspace(0, frame_count - 1, min(frame_count, most)).round().astype(int).tolist()
