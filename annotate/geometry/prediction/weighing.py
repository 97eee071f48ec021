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
    rotation, centre = (_jitter(each[is_tracked]) for each in misses)
    prior = replace(free.prior, rotation=rotation, centre=centre)
    # Both their variance and how many of them err together grow with the square of their error.
    trust = np.float32(min(1, _CLEAN_PIXELS / loose.error) ** 4)
    weighted = replace(tracks, weight=tracks.weight * trust)
    return Weighing(
        replace(free, prior=prior), weighted, loose.views if trust == 1 else network, loose.error
    )


def allowing_for_noise(
    scores: Mapping[str, float], solved: Mapping[str, float]
) -> dict[str, float]:
    """`scores` for the self-check: where no cameras fit the tracks well, much is blurred or moves,
    and misfits say that much less against a network. `solved` are the solution's scores."""
    slack = max(1, solved.get("track_error", 0) / _CLEAN_PIXELS)
    return {name: value / slack if name in _MISFITS else value for name, value in scores.items()}


def _jitter(misses: np.ndarray) -> float:
    """The deviation along one axis, from one frame to the next, where tracks do not drift."""
    median_length = np.median(np.linalg.norm(np.diff(misses, axis=0), axis=1))
    return max(float(median_length) / (1.54 * np.sqrt(2)), _MIN_DEVIATION)  # 1.54 for 3 normals.
