"""How one camera stands to another, from the tracks that both see."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.tracking.table import Tracks, evenly_spaced, weighted_median
from clipset.cameras import nearest_rotation

Rays = Float[np.ndarray, "point 3"]
Pose = tuple[Float[np.ndarray, "3 3"], Float[np.ndarray, "3"]]
"""A rotation and a translation, which take a point from one camera's frame into another's."""

MIN_SHARED_TRACKS = 8
_ROTATION_TRIALS = 20
_RELIEF_STEPS = 15


def camera_rays(views: CameraSet, tracks: Tracks) -> Rays:
    return replace(views, rotation=np.tile(np.eye(3), (len(views), 1, 1))).rays(tracks).T


def on_image_plane(rays: Rays) -> Float[np.ndarray, "point 2"]:
    return np.ascontiguousarray(rays[:, :2] / rays[:, 2:])


def relative_rotation(rays: Rays, tracks: Tracks, before: int, after: int) -> np.ndarray:
    one, other = tracks.shared_rows(before, after)
    return fit_rotation(rays[one], rays[other], tracks.weight[one])[0]


def relative_poses(before: Rays, after: Rays, tolerance: float | None = None) -> list[Pose]:
    """The motions that take `before` to `after`, if they see a plane and if they see depth.

    A `tolerance` in radians ends the search early. It must be small beside the parallax.
    """
    homography, _ = fit_homography(before, after)
    _, rotations, translations, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
    motions = [
        (rotation, translation[:, 0])
        for rotation, translation, normal in zip(rotations, translations, normals, strict=True)
        if before.mean(axis=0) @ normal[:, 0] > 0 and np.isfinite(translation).all()
    ]
    points = on_image_plane(before), on_image_plane(after)
    method = cv2.LMEDS if tolerance is None else cv2.USAC_DEFAULT
    essential, agrees = cv2.findEssentialMat(*points, np.eye(3), method, 0.999, tolerance or 1.0)
    if essential is not None:
        pose = cv2.recoverPose(essential[:3], *points, np.eye(3), distanceThresh=1e6, mask=agrees)
        motions.append((pose[1], pose[2][:, 0]))
    return motions


def fit_rotation(before: Rays, after: Rays, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotation that takes most of `before` to `after`, and the median angle left."""
    triples = np.random.default_rng(0).integers(len(before), size=(_ROTATION_TRIALS, 3))
    trials = nearest_rotation(after[triples].transpose(0, 2, 1) @ before[triples])
    cosines = trials.reshape(-1, 9) @ (after[:, :, None] * before[:, None]).reshape(-1, 9).T
    order = (-cosines).argsort(axis=1)
    each = np.arange(len(trials))
    middle = order[each, (weight[order].cumsum(axis=1) >= weight.sum() / 2).argmax(axis=1)]
    errors = np.linalg.norm(after - before @ trials[cosines[each, middle].argmax()].T, axis=1)
    for _ in range(3):
        robust = weight / (1 + (errors / (2 * weighted_median(errors, weight) + 1e-9)) ** 2) ** 2
        rotation = nearest_rotation((after.T * robust) @ before)
        errors = np.linalg.norm(after - before @ rotation.T, axis=1)
    return rotation, weighted_median(errors, weight)


def fit_homography(before: Rays, after: Rays) -> tuple[np.ndarray, float]:
    homography, _ = cv2.findHomography(on_image_plane(before), on_image_plane(after), cv2.LMEDS)
    if homography is None:
        return np.eye(3), 0.0
    errors = np.linalg.norm(on_image_plane(before @ homography.T) - on_image_plane(after), axis=1)
    return homography, float(np.quantile(errors, 0.7))


def relief(views: CameraSet, tracks: Tracks) -> float:
    """By how many pixels a homography misses the matches of a typical step."""
    rays, steps = camera_rays(views, tracks), evenly_spaced(len(views) - 1, _RELIEF_STEPS)
    shared = (tracks.shared_rows(step, step + 1) for step in steps)
    misses = [fit_homography(rays[a], rays[b])[1] for a, b in shared if len(a) >= MIN_SHARED_TRACKS]
    return float(np.median(misses) * views.focal.mean()) if misses else 0.0
