"""The ways in which a camera may be more than a plain pinhole, and what each has to gain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.parameters import FreeParameters

REVERSAL_GAIN = 0.04
"""Zooming out on the way forward looks much like backing away, so less evidence must do."""
# A stabiliser's slight breathing, or a zoom that the known intrinsics deny, must matter this much.
_SLIGHT_ZOOM, _DOUBTFUL_GAIN = 1.15, 0.3
# Its drift is taken for a principal point that is off by up to this share of the longer side.
_SLIGHT_OFFSET = 0.04
_SLIGHT_STRETCH = 0.05
# Known intrinsics are more often wrong about the picture's shape than about anything else.
_DENIED_GAIN = 0.1
_MIN_BARREL = 0.008  # Less is not worth resampling the frames for.
_MAX_DISTORTION = 1.2
_WIDE_DISTORTION = -0.15
_MAX_READOUT = 1.1
_MAX_STRETCH = 2.5


@dataclass(frozen=True, eq=False)
class LensOption:
    changes: Mapping[str, Any]
    """To the free parameters."""
    min_gain: float
    """The share by which it must lower the held-out error, beyond chance."""
    min_gain_rotating: float
    """A hand turns a camera about a point behind it. A longer focal length stands in for that and
    keeps the rotations right; the rest of a lens does not."""

    def is_open(self, views: CameraSet, free: FreeParameters) -> bool:
        if self is FOCAL:
            return free.focal == "fixed"
        if self is WIDE and views.lens.distortion > _WIDE_DISTORTION:
            return False
        return any(getattr(free, name) != value for name, value in self.changes.items())

    def freed(self, free: FreeParameters) -> FreeParameters:
        return replace(free, **self.changes)

    def starts(self, views: CameraSet, hint: CameraSet | None) -> list[CameraSet]:
        """Where trials begin: at `views`, with what `hint` has found for this option."""
        lens, hint = views.lens, hint or views
        zooms = hint is not views and np.ptp(hint.focal[:, 0])
        if self is ZOOM and zooms and _offset(views, hint) < _SLIGHT_OFFSET:
            # A zoom and a step backward can mimic each other, so this hint may mislead.
            return [replace(hint, lens=lens, focal=_with_aspect(hint, views.log_aspect)), views]
        if self is ASPECT and abs(hint.log_aspect - views.log_aspect) > _SLIGHT_STRETCH:
            return [replace(views, focal=_with_aspect(views, hint.log_aspect))]
        if self is PRINCIPAL and _offset(views, hint) > _SLIGHT_OFFSET:
            return [replace(views, lens=replace(lens, principal=hint.lens.principal))]
        if self is DISTORTION and hint.lens.distortion:
            return [replace(views, lens=replace(lens, distortion=hint.lens.distortion))]
        return [views]

    def least_gain(self, free: FreeParameters) -> float:
        return self.min_gain if free.translates else self.min_gain_rotating

    def gain_needed(self, before: CameraSet, after: CameraSet, given: FreeParameters) -> float:
        """To go from one to the other; 1 where no real camera is like `after`."""
        lens, focal = after.lens, after.focal[:, 0]
        is_needless = self is DISTORTION and -_MIN_BARREL < lens.distortion <= 0
        if is_needless or not _is_plausible(after):
            return 1.0
        is_doubtful = {
            ZOOM: given.focal == "fixed" or focal.max() < _SLIGHT_ZOOM * focal.min(),
            PRINCIPAL: _offset(before, after) < _SLIGHT_OFFSET,
            ASPECT: abs(after.log_aspect - before.log_aspect) < _SLIGHT_STRETCH,
        }
        # Two views of a path leave each track one error, which almost any option can lower.
        if is_doubtful.get(self) or (len(after) < 3 and given.translates):
            return _DOUBTFUL_GAIN
        if self is ZOOM and _travel(before) @ _travel(after) < 0:
            return REVERSAL_GAIN
        is_denied = {PRINCIPAL: True, ASPECT: abs(after.log_aspect) > abs(before.log_aspect)}
        if given.focal == "fixed" and is_denied.get(self):
            return max(self.least_gain(given), _DENIED_GAIN)
        return self.least_gain(given)


# A slight distortion gains little and yet bends a long path; the others can mimic other faults.
DISTORTION = LensOption({"distortion": True}, 0.0, 0.05)
WIDE = LensOption({"distortion": True, "outer_distortion": True}, 0.01, 0.05)
FOCAL = LensOption({"focal": "shared"}, 0.02, 0.005)
ASPECT = LensOption({"aspect": True}, 0.01, _DOUBTFUL_GAIN)
PRINCIPAL = LensOption({"principal": True}, 0.02, _DOUBTFUL_GAIN)
READOUT = LensOption({"readout": True}, 0.04, 0.04)
ZOOM = LensOption({"focal": "zooming"}, 0.1, 0.1)
OPTIONS = DISTORTION, WIDE, FOCAL, ASPECT, PRINCIPAL, READOUT, ZOOM


def with_every_option(free: FreeParameters) -> FreeParameters:
    for option in OPTIONS:
        free = option.freed(free)
    return free


def _offset(one: CameraSet, other: CameraSet) -> float:
    return float(np.abs(one.lens.principal - other.lens.principal).max() / max(one.lens.size))


def _travel(views: CameraSet) -> np.ndarray:
    """From the first camera to the last, as the first sees it."""
    return views.rotation[0] @ (views.centre[-1] - views.centre[0])


def _with_aspect(views: CameraSet, log_aspect: float) -> np.ndarray:
    return views.focal * np.exp([0, log_aspect - views.log_aspect])


def _is_plausible(views: CameraSet) -> bool:
    lens = views.lens
    offset = np.abs(lens.principal / lens.size - 0.5).max()
    return bool(
        abs(lens.distortion) < _MAX_DISTORTION
        and lens.is_invertible
        and np.hypot(*lens.readout) < _MAX_READOUT
        and abs(views.log_aspect) < np.log(_MAX_STRETCH)
        and offset < (0.5 if lens.distortion else 1)
    )
