"""Cameras and points in the form that adjustment needs, and the projection between them.

Arrays over observations keep that axis last, where numpy is fastest.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from annotate.geometry.lens import Lens
from annotate.geometry.tracking.table import PerObservation, Tracks
from clipset.cameras import Intrinsics, Transforms, centres, in_pixels, pinhole, rigid

ROTATION, CENTRE, FOCAL, DISTORTION, READOUT = slice(0, 3), slice(3, 6), 6, 7, slice(8, 10)
"""The layout of a camera's step. The focal length's is logarithmic."""
CAMERA_PARAMETERS = 10

Residuals = Float[np.ndarray, "2 observation"]


@dataclass(frozen=True)
class CameraSet:
    """One camera for each frame, in a world scaled so that the scene is about one unit away."""

    rotation: Float[np.ndarray, "frame 3 3"]
    """Camera from world."""
    centre: Float[np.ndarray, "frame 3"]
    focal: Float[np.ndarray, "frame 2"]
    """In pixels."""
    lens: Lens

    @classmethod
    def of(
        cls, camera_from_world: Transforms, intrinsics: Intrinsics, size: tuple[int, int]
    ) -> "CameraSet":
        matrices = in_pixels(intrinsics, size[1], size[0])
        lens = Lens(size, np.median(matrices[:, :2, 2], axis=0))
        focal = matrices[:, [0, 1], [0, 1]]
        return cls(camera_from_world[:, :3, :3], centres(camera_from_world), focal, lens)

    @property
    def camera_from_world(self) -> Transforms:
        return rigid(self.rotation, -(self.rotation @ self.centre[..., None])[..., 0])

    @property
    def intrinsics(self) -> Intrinsics:
        """Those of the undistorted frames."""
        fx, fy = (self.focal * self.lens.magnification / self.lens.size).T
        return pinhole(fx, fy, *(self.lens.principal / self.lens.size))

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, frames: Int[np.ndarray, "wanted"] | list[int] | range) -> "CameraSet":
        return CameraSet(self.rotation[frames], self.centre[frames], self.focal[frames], self.lens)

    def with_frames(self, frames: np.ndarray | range, given: "CameraSet") -> "CameraSet":
        """These views with `frames`, and the lens, taken from `given`."""
        rotation, centre, focal = self.rotation.copy(), self.centre.copy(), self.focal.copy()
        rotation[frames], centre[frames], focal[frames] = given.rotation, given.centre, given.focal
        return CameraSet(rotation, centre, focal, given.lens)

    def scaled(self, factor: float) -> "CameraSet":
        return replace(self, centre=self.centre * factor)

    def stepped(self, step: Float[np.ndarray, "frame 10"]) -> "CameraSet":
        distortion = self.lens.distortion + float(step[0, DISTORTION])
        across, down = (self.lens.readout + step[0, READOUT]).tolist()
        return CameraSet(
            self.rotation @ Rotation.from_rotvec(step[:, ROTATION]).as_matrix(),
            self.centre + step[:, CENTRE],
            self.focal * np.exp(step[:, FOCAL, None].clip(-0.5, 0.5)),
            replace(self.lens, distortion=distortion, readout=(across, down)),
        )

    def offsets(self, tracks: Tracks) -> Float[np.ndarray, "2 observation"]:
        """Where a global shutter would have seen the tracks, from the principal point."""
        offsets = tracks.pixels.T - self.lens.principal[:, None]
        readout = self.lens.readout
        return offsets - readout @ tracks.shutter_shift if any(readout) else offsets

    def rays(self, tracks: Tracks) -> Float[np.ndarray, "3 observation"]:
        """Unit directions in the world."""
        xy = self.lens.undistort_offsets(self.offsets(tracks).T)
        x, y = xy.T / gather(self.focal, tracks.frame)
        rotation = gather(self.rotation, tracks.frame)
        return normalised(rotation[0] * x + rotation[1] * y + rotation[2])


@dataclass(frozen=True)
class Landmarks:
    """A point for each track, at origin + direction / inverse_range.

    Inverse range 0 is a point at infinity, so the horizon and a pure rotation need no special case.
    """

    origin: Float[np.ndarray, "3 track"]
    direction: Float[np.ndarray, "3 track"]
    inverse_range: Float[np.ndarray, "track"]

    @property
    def tangents(self) -> Float[np.ndarray, "2 3 track"]:
        """Two unit vectors across each direction (Duff et al., 2017)."""
        x, y, z = self.direction
        sign = np.copysign(1.0, z)
        a = -1 / (sign + z)
        b = x * y * a
        return np.array([[1 + sign * x * x * a, sign * b, -sign * x], [b, sign + y * y * a, -y]])

    def stepped(self, step: Float[np.ndarray, "3 track"]) -> "Landmarks":
        direction = self.direction + (self.tangents * step[:2, None]).sum(axis=0)
        inverse_range = np.maximum(self.inverse_range + step[2], 0)
        return Landmarks(self.origin, normalised(direction), inverse_range)


class Projection:
    """Every observation's landmark as its camera sees it."""

    def __init__(self, views: CameraSet, landmarks: Landmarks, tracks: Tracks) -> None:
        self.views, self.landmarks, self.tracks = views, landmarks, tracks
        self._rotation = gather(views.rotation, tracks.frame)
        self._focal = gather(views.focal, tracks.frame)
        self._inverse_range = landmarks.inverse_range[tracks.track]
        self._baseline = landmarks.origin.take(tracks.track, 1) - gather(views.centre, tracks.frame)
        self._ray = landmarks.direction.take(tracks.track, 1) + self._inverse_range * self._baseline
        in_camera = np.einsum("ijn,jn->in", self._rotation, self._ray)
        self._z = np.maximum(in_camera[2], 1e-3)  # A point behind the camera lands far outside.
        self._xy = in_camera[:2] / self._z
        self._undistorted = self._xy * self._focal
        self._radius_squared = np.square(self._undistorted).sum(0) / views.lens.half_diagonal**2
        self._factor, self._factor_slope = views.lens.distortion_factor(self._radius_squared)
        self.residuals: Residuals = self._undistorted * self._factor - views.offsets(tracks)
        self.squared_errors: PerObservation = np.square(self.residuals).sum(axis=0)

    @property
    def inverse_depth(self) -> PerObservation:
        return self._inverse_range / self._z

    def ray_jacobian(self, weight: PerObservation) -> Float[np.ndarray, "2 3 observation"]:
        """The weighted residuals' derivative by the ray, from which the others follow."""
        jacobian = self._rotation[:2] - self._xy[:, None] * self._rotation[2]
        return self._through_lens(jacobian * (self._focal * (weight / self._z))[:, None])

    def landmark_jacobian(self, by_ray: np.ndarray) -> Float[np.ndarray, "2 3 observation"]:
        tangents = self.landmarks.tangents.take(self.tracks.track, 2)
        moves = np.concatenate([tangents, self._baseline[None]])
        return np.einsum("ijn,kjn->ikn", by_ray, moves)

    def camera_jacobian(
        self, by_ray: np.ndarray, weight: PerObservation
    ) -> Float[np.ndarray, "2 10 observation"]:
        jacobian = np.empty((2, CAMERA_PARAMETERS, len(weight)))
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            jacobian[:, axis] = self._ray[i] * by_ray[:, j] - self._ray[j] * by_ray[:, i]
        jacobian[:, CENTRE] = by_ray * -self._inverse_range
        undistorted = self._undistorted * weight
        jacobian[:, FOCAL] = self._through_lens(undistorted[:, None])[:, 0]
        jacobian[:, DISTORTION] = undistorted * (self._factor_slope * self._radius_squared)
        jacobian[:, READOUT] = self.tracks.shutter_shift * weight
        return jacobian

    def _through_lens(self, jacobian: np.ndarray) -> np.ndarray:
        lens = self.views.lens
        if not lens.distortion:
            return jacobian
        outward = np.einsum("in,ikn->kn", self._undistorted, jacobian)
        gain = 2 * lens.distortion / lens.half_diagonal**2 * self._factor_slope
        return self._factor * jacobian + (gain * self._undistorted)[:, None] * outward


def gather(per_frame: np.ndarray, frame: Int[np.ndarray, "observation"]) -> np.ndarray:
    """Each observation's row of `per_frame`, with observations as the last axis."""
    return per_frame.transpose(*range(1, per_frame.ndim), 0).take(frame, axis=-1)


def normalised(vectors: Float[np.ndarray, "3 vector"]) -> Float[np.ndarray, "3 vector"]:
    return vectors / np.sqrt(np.square(vectors).sum(axis=0))
