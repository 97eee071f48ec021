"""One clip in viser's scene: its points, its two paths, and the camera at the chosen time."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from clipset.cameras import centres, invert, scale_world, transform_points
from clipset.formats.writing.points import Cloud, lift
from clipset.pictures import (
    ESTIMATE_BLUE,
    REFERENCE_GREEN,
    Cameras,
    colour_depth,
    estimate_and_reference,
    scene_depth,
)
from clipset.store.clip import Clip
from clipset.viewer.fitting import PointOfView, fit_view

Span = Literal["Whole clip", "Up to this frame", "This frame"]

# What a laptop's integrated graphics turn smoothly.
MAX_POINTS = 400_000
_CLOUD_FRAMES = 24
_MARKED_CAMERAS = 12
# In median depths.
_POINT_SIZE, _MARK_SIZE, _CAMERA_SIZE = 0.006, 0.015, 0.06


class _Path(NamedTuple):
    name: str
    camera_from_world: Cameras
    colour: tuple[int, int, int]


class ClipScene:
    """All reading is done before `show`, which alone changes the scene."""

    def __init__(self, scene: viser.SceneApi, clip: Clip) -> None:
        self.clip, self._scene = clip, scene
        # Units differ from clip to clip, and one size of point and camera must suit them all.
        self._scale = 1 / (scene_depth(clip) or 1.0)
        self._cloud = self._lift(_spread(len(clip), _CLOUD_FRAMES if clip.has_depth else 1))
        estimate, reference = estimate_and_reference(clip)
        # The last is the one that depth agrees with.
        paths = [("reference", reference, REFERENCE_GREEN), ("estimate", estimate, ESTIMATE_BLUE)]
        self._paths = [
            _Path(name, scale_world(cameras, self._scale), colour)
            for name, cameras, colour in paths
            if cameras is not None
        ]
        self.near_and_far = self._depth_range()
        """Of nearly all its depth, in the clip's unit; None without depth."""
        self._chosen: object = None
        self._unsent: tuple[np.ndarray, np.ndarray] | None = None
        self._count, self._has_paths = 0, False

    def threshold(self, percent: float) -> float:
        """The confidence below which at most this share of the clip's points lie."""
        confidence = self._cloud.confidence
        return float(np.percentile(confidence, percent, method="lower")) if len(confidence) else 0

    def choose_points(self, frame: int, span: Span, threshold: float) -> int:
        """Return how many points `show` will draw."""
        newest = self._cloud.frame[: np.searchsorted(self._cloud.frame, frame, side="right")][-1:]
        last = {"Whole clip": len(self.clip), "Up to this frame": newest.sum(), "This frame": frame}
        # The whole cloud is megabytes, which moving through time need not send again.
        if (wanted := (span, last[span], threshold)) != self._chosen:
            cloud = self._lift([frame]) if span == "This frame" else self._cloud
            is_shown = (cloud.confidence >= threshold) & (cloud.frame <= last[span])
            self._unsent = cloud.points[is_shown], cloud.colours[is_shown]
            self._chosen, self._count = wanted, int(is_shown.sum())
        return self._count

    def show(self, frame: int, image: np.ndarray) -> None:
        for path in [] if self._has_paths else self._paths:
            self._add_path(path)
        if self._unsent:
            self._scene.add_point_cloud(
                "/points",
                *self._unsent,
                point_size=_POINT_SIZE,
                precision="float32",
                point_shading="flat",
            )
        self._has_paths, self._unsent = True, None
        self._add_camera("/now", self._paths[-1], frame, _CAMERA_SIZE, image)

    def fitted_view(self, fov: float, aspect: float) -> PointOfView:
        cameras = np.concatenate([path.camera_from_world for path in self._paths])
        return fit_view(cameras, self._cloud.points, 1.5 * _CAMERA_SIZE, fov, aspect)

    def _lift(self, frames: list[int]) -> Cloud:
        """In the axes of the first camera, as the paths are."""
        images = None if self.clip.has_pixels else colour_depth(self.clip.depth(frames))
        cloud = lift(self.clip, frames, MAX_POINTS, images=images)
        points = transform_points(self.clip.camera_from_world[0], cloud.points) * self._scale
        return replace(cloud, points=points.astype(np.float32))

    def _depth_range(self) -> tuple[float, float] | None:
        points, frames = self._cloud.points[::16], self._cloud.frame[::16]
        if not len(points):
            return None
        forwards = self._paths[-1].camera_from_world[frames, 2]
        depths = (forwards[:, :3] * points).sum(axis=1) + forwards[:, 3]
        near, far = np.percentile(depths, [1, 99]) / self._scale
        return near, far

    def _add_path(self, path: _Path) -> None:
        positions = centres(path.camera_from_world)
        segments = np.stack([positions[:-1], positions[1:]], axis=1)
        self._scene.add_line_segments(
            f"/{path.name}/path", segments, path.colour, thickness=3, thickness_units="screen"
        )
        for frame in _spread(len(positions), _MARKED_CAMERAS):
            self._add_camera(f"/{path.name}/{frame}", path, frame, _MARK_SIZE)

    def _add_camera(
        self, name: str, path: _Path, frame: int, size: float, image: np.ndarray | None = None
    ) -> None:
        world_from_camera = invert(path.camera_from_world[frame])
        self._scene.add_camera_frustum(
            name,
            fov=2 * np.arctan(0.5 / self.clip.intrinsics[frame, 1, 1]),
            aspect=self.clip.width / self.clip.height,
            scale=size,
            thickness=1.5,
            thickness_units="screen",
            color=path.colour,
            image=image,
            format="jpeg",
            wxyz=Rotation.from_matrix(world_from_camera[:3, :3]).as_quat(scalar_first=True),
            position=world_from_camera[:3, 3],
        )


def _spread(frame_count: int, most: int) -> list[int]:
    return np.linspace(0, frame_count - 1, min(frame_count, most)).round().astype(int).tolist()
