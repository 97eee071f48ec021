"""Cameras and points in the form that adjustment needs, and the projection between them.

Arrays over observations keep that axis last, where numpy is fastest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.bundle import stepping
from annotate.geometry.bundle.projecting import (
    ASPECT,
    CENTRE,
    DISTORTION,
    FOCAL,
    OUTER_DISTORTION,
    PRINCIPAL,
    READOUT,
    ROTATION,
    Scene,
    differentiate,
    project,
)
from annotate.geometry.lens import Lens
from annotate.geometry.tracking.table import PerObservation, Tracks
from clipset.cameras import Intrinsics, Transforms, centres, in_pixels, pinhole, rigid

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

    @property
    def log_aspect(self) -> float:
        """Of fy over fx: 0 for square pixels."""
        return float(np.log(self.focal[0, 1] / self.focal[0, 0]))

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

    def stepped(self, step: Float[np.ndarray, "frame parameter"]) -> "CameraSet":
        lens, shared = self.lens, step[0]
        if shared[DISTORTION:].any():
            across, down = (lens.readout + shared[READOUT]).tolist()
            lens = Lens(
                lens.size,
                lens.principal + shared[PRINCIPAL],
                lens.distortion + float(shared[DISTORTION]),
                (across, down),
                lens.outer_distortion + float(shared[OUTER_DISTORTION]),
            )
        growth = step[:, FOCAL, None] + (0, shared[ASPECT])
        turns = np.empty((len(step), 3, 3))
        stepping.rotation_matrices(_plain(step[:, ROTATION]), turns)
        return CameraSet(
            self.rotation @ turns,
            self.centre + step[:, CENTRE],
            self.focal * np.exp(growth.clip(-0.5, 0.5)),
            lens,
        )

    def offsets(self, tracks: Tracks) -> Float[np.ndarray, "2 observation"]:
        """Where a global shutter would have seen the tracks, from the principal point."""
        offsets = np.subtract(tracks.pixels.T, self.lens.principal[:, None], dtype=float, order="C")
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

    @cached_property
    def tangents(self) -> Float[np.ndarray, "6 track"]:
        """Two unit vectors across each direction."""
        tangents = np.empty((6, len(self.inverse_range)))
        stepping.tangents(_plain(self.direction), tangents)
        return tangents

    def stepped(self, step: Float[np.ndarray, "3 track"]) -> "Landmarks":
        direction = np.array(self.direction, float, order="C")
        stepping.turn_directions(direction, self.tangents, _plain(step))
        return Landmarks(self.origin, direction, np.maximum(self.inverse_range + step[2], 0))


class Projection:
    """Every observation's landmark as its camera sees it."""

    def __init__(self, views: CameraSet, landmarks: Landmarks, tracks: Tracks) -> None:
        self.views, self.landmarks, self.tracks = views, landmarks, tracks
        lens = views.lens
        self.scene = Scene(
            _plain(views.rotation),
            _plain(views.centre),
            _plain(views.focal),
            _plain(landmarks.origin),
            _plain(landmarks.direction),
            _plain(landmarks.inverse_range),
            _plain(tracks.frame, np.int64),
            _plain(tracks.track, np.int64),
            float(lens.distortion),
            float(lens.outer_distortion),
            lens.half_diagonal,
        )
        if len(views) < tracks.frame_count or len(landmarks.inverse_range) < tracks.track_count:
            raise IndexError("the tracks have more frames or landmarks than were given")
        seen = np.empty((4, len(tracks)))
        project(self.scene, views.offsets(tracks), seen)
        self.residuals: Residuals = seen[:2]
        self.squared_errors: PerObservation = seen[2]
        self.inverse_depth: PerObservation = seen[3]

    def jacobians(
        self, weights: PerObservation, parameters: Int[np.ndarray, "parameter"]
    ) -> tuple[Float[np.ndarray, "observation 2 parameter"], Float[np.ndarray, "observation 2 3"]]:
        """The weighted residuals' derivatives by these camera parameters, and by landmarks."""
        by_camera = np.empty((len(weights), 2, len(parameters)))
        by_landmark = np.empty((len(weights), 2, 3))
        tangents = self.landmarks.tangents
        differentiate(self.scene, tangents, weights, parameters, by_camera, by_landmark)
        for column, parameter in enumerate(parameters.tolist()):
            if parameter >= PRINCIPAL.start:
                by_camera[..., column] = 0
                by_camera[:, parameter - PRINCIPAL.start, column] = weights
            elif parameter >= READOUT.start:
                shift = self.tracks.shutter_shift[:, parameter - READOUT.start]
                by_camera[..., column] = (shift * weights).T
        return by_camera, by_landmark


def _plain(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Loops are compiled anew for each type and layout of array, and for Ray's read-only ones."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def gather(per_frame: np.ndarray, frame: Int[np.ndarray, "observation"]) -> np.ndarray:
    """Each observation's row of `per_frame`, with observations as the last axis."""
    return per_frame.transpose(*range(1, per_frame.ndim), 0).take(frame, axis=-1)


def normalised(vectors: Float[np.ndarray, "3 vector"]) -> Float[np.ndarray, "3 vector"]:
    return vectors / np.sqrt(np.square(vectors).sum(axis=0))
