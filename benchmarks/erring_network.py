"""A stand-in network that knows a clip's truth, and errs as it is told to."""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

import annotate
from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.networks import Network
from annotate.in_memory import find_geometry
from clipset.cameras import relative_to_first, rigid, scale_world
from clipset.images import resize
from clipset.room import Tour

Failure = Literal["flipped frame", "rolled frame", "scale jump", "depth jump", "noise"]

# The errors of level 1: degrees, a share of the depth, and shares of focal length and of depth.
_DEGREES, _POSITION, _FOCAL, _DEPTH = 0.15, 0.003, 0.04, 0.01
_JUMP = 2.0


@dataclass(frozen=True)
class Errors:
    level: float = 1.0
    """A factor on all errors."""
    is_smooth: bool = False
    """Whether cameras also drift and depth maps bend, by three times as much as they jitter."""
    failure: Failure | None = None
    """It strikes in the middle of the clip, in every try."""
    focal_jitter: float = 0.25
    """From frame to frame, as a share of the error that all frames' focal lengths have."""


class ErringNetwork:
    """It knows frames by their pixels, and gives each call a world and a unit of its own."""

    def __init__(self, truth: Tour, errors: Errors) -> None:
        self._truth, self._errors = truth, errors
        self._numbers = {zlib.crc32(frame.tobytes()): n for n, frame in enumerate(truth.frames)}
        self.shown: list[np.ndarray] = []
        """The frames of each call."""

    def annotate(self, **options: object) -> Geometry:
        """What `c2v annotate` with these options makes of the bare video and this network."""
        backend, settings = annotate.Backend(lambda: self), annotate.Settings(**options)  # type: ignore[arg-type]
        network = Network("the stand-in", backend)
        return find_geometry(backend, self._truth.frames, network=network, settings=settings)

    def __call__(self, frames: Frames, intrinsics: object = None) -> Geometry:
        shown = np.array([self._numbers[zlib.crc32(frame.tobytes())] for frame in frames])
        self.shown.append(shown)
        return self.predict(shown)

    def predict(self, shown: np.ndarray) -> Geometry:
        truth, level, count = self._truth, self._errors.level, len(shown)
        rng = np.random.default_rng(shown[[0, -1]])
        depth = truth.depth[shown]
        unit = float(np.median(depth[depth > 0]))
        cameras = scale_world(relative_to_first(truth.camera_from_world[shown]), 1 / unit)
        depth = depth / np.float32(unit)

        # Drawn for every frame, so that a frame errs alike whichever others are shown.
        noise = level * rng.normal(size=(len(truth.frames), 8))[shown]
        if self._errors.is_smooth:
            progress = (shown - shown[0]) / max(np.ptp(shown), 1)
            noise[:, :6] += 3 * level * progress[:, None] * rng.normal(size=6)
            bends = rng.normal(0, 3 * level * _DEPTH, (count, 3, 3)).astype(np.float32)
            depth = depth * np.exp([resize(bend, *depth.shape[1:]) for bend in bends])
        turns = Rotation.from_rotvec(noise[:, :3] * _DEGREES, degrees=True).as_matrix()
        cameras = rigid(turns, noise[:, 3:6] * _POSITION) @ cameras
        depth = depth * np.exp(_DEPTH * noise[:, 6], dtype=np.float32)[:, None, None]
        intrinsics = truth.intrinsics[shown]
        intrinsics[:, (0, 1), (0, 1)] *= 1 + _FOCAL * (
            level + self._errors.focal_jitter * noise[:, 7:]
        )
        if shown[0] < (middle := len(truth.frames) // 2) <= shown[-1]:
            self._fail(cameras, depth, int(np.searchsorted(shown, middle)), rng)
        return Geometry(cameras, intrinsics, depth, np.divide(1, 1 + depth) * (depth > 0))

    def _fail(
        self, cameras: np.ndarray, depth: np.ndarray, at: int, rng: np.random.Generator
    ) -> None:
        match self._errors.failure:
            case "flipped frame":
                cameras[at] = np.diag([-1, 1, -1, 1]) @ cameras[at]
            case "rolled frame":
                cameras[at] = np.diag([-1, -1, 1, 1]) @ cameras[at]
            case "scale jump":
                cameras[at:] = scale_world(cameras[at:], _JUMP)
                depth[at:] *= _JUMP
            case "depth jump":
                depth[at:] *= _JUMP
            case "noise":
                turns = Rotation.random(len(cameras), rng=rng).as_matrix()
                cameras[:] = rigid(turns, rng.normal(size=(len(cameras), 3)))
                depth[:] = rng.lognormal(size=depth.shape)
