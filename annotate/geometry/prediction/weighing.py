"""How much a network and the tracks each count, measured by a first adjustment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import FreeParameters
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.selection import Candidate
from annotate.geometry.tracking.table import Tracks

LOOSE_DEVIATION = 0.01
"""In radians and in scene depths: more than a network errs."""

# Tracks that fit worse hold blur or things that move, whose errors do not average out.
_CLEAN_PIXELS = 0.4
_MIN_DEVIATION = 1e-4
_MISFITS = ("reprojection_error", "worst_frame_error", "depth_disagreement")


@dataclass(frozen=True)
class Weighing:
    free: FreeParameters
    """With the prior's measured deviations."""
    tracks: Tracks
    start: CameraSet
    """The first adjustment's cameras if the tracks are clean, and else the network's."""
    track_error: float
    """In pixels, under the cameras that suit the tracks."""


def weigh(free: FreeParameters, tracks: Tracks) -> Weighing:
    """`free` has a loose prior."""
    assert free.prior
    network = free.prior.views
    loose = Candidate.fitted(network, free, tracks)
    is_tracked = np.diff(tracks.compact().frame_starts) > 0
    turns = Rotation.from_matrix(network.rotation.transpose(0, 2, 1) @ loose.views.rotation)
    misses = turns.as_rotvec(), loose.views.centre - network.centre
    # Both their variance and how many of them err together grow with the square of their error.
    trust = np.float32(_noise_factor(loose.error) ** -4)
    # Either side may be the one that drifts. Tracks that are not clean may hide a lens that bends
    # their path, so then the network is charged with none of it.
    share_of_drift = 0.5 if trust == 1 else 0.0
    rotation, centre = (_deviation(each[is_tracked], share_of_drift) for each in misses)
    prior = replace(free.prior, rotation=rotation, centre=centre)
    weighted = replace(tracks, weight=tracks.weight * trust)
    return Weighing(
        replace(free, prior=prior), weighted, loose.views if trust == 1 else network, loose.error
    )


def allowing_for_noise(
    scores: Mapping[str, float], solved: Mapping[str, float]
) -> dict[str, float]:
    """`scores` for the self-check: where no cameras fit the tracks well, much is blurred or moves,
    and misfits say that much less against a network. `solved` are the solution's scores."""
    slack = _noise_factor(solved.get("track_error", 0))
    return {name: value / slack if name in _MISFITS else value for name, value in scores.items()}


def _noise_factor(track_error: float) -> float:
    """How many times noisier than clean ones the tracks are; at least 1."""
    return max(1, track_error / _CLEAN_PIXELS)


def _deviation(misses: np.ndarray, share_of_drift: float) -> float:
    """The network's along one axis, from its `misses` of the cameras that suit the tracks."""
    jitter = _spread(np.diff(misses, axis=0)) / np.sqrt(2)
    drift = np.sqrt(max(_spread(misses - np.median(misses, axis=0)) ** 2 - jitter**2, 0))
    # All frames share that error, so together they count as one measurement.
    shared = min(share_of_drift * drift * np.sqrt(len(misses)), LOOSE_DEVIATION)
    return max(float(np.hypot(jitter, shared)), _MIN_DEVIATION)


def _spread(errors: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(errors, axis=1))) / 1.54  # That of 3 unit normals.
