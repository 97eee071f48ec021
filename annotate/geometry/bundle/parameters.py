"""What an adjustment may change."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.elimination import Columns
from annotate.geometry.bundle.prior import CameraPrior, RangePrior
from annotate.geometry.bundle.projecting import (
    ASPECT,
    CAMERA_PARAMETERS,
    CENTRE,
    DISTORTION,
    FOCAL,
    OUTER_DISTORTION,
    PRINCIPAL,
    READOUT,
    ROTATION,
)
from annotate.geometry.tracking.table import Tracks


@dataclass(frozen=True, eq=False)
class FreeParameters:
    focal: Literal["fixed", "shared", "zooming"] = "fixed"
    distortion: bool = False
    readout: bool = False
    is_lens_final: bool = False
    """Whether model selection must leave the lens as it is."""
    variable: Bool[np.ndarray, "frame"] | None = None
    """The cameras that may change; by default all, but for the pose of the first."""
    centre_ids: Int[np.ndarray, "frame"] | None = None
    """Cameras with the same id share one centre, as on a tripod; by default none do."""
    prior: CameraPrior | None = None
    """It fixes the world and its unit, so the first camera moves like the others."""
    outer_distortion: bool = False
    principal: bool = False
    aspect: bool = False

    @property
    def translates(self) -> bool:
        return self.centre_ids is None or bool(self.centre_ids[0] != self.centre_ids[-1])

    @property
    def lens_terms(self) -> int:
        """How many free terms of the lens can mimic parallax."""
        return self.distortion + self.principal + self.aspect + (self.focal == "zooming")

    @property
    def shared(self) -> Bool[np.ndarray, "parameter"]:
        """Those that are free, and the same for all cameras."""
        shared = np.zeros(CAMERA_PARAMETERS, bool)
        shared[FOCAL], shared[ASPECT] = self.focal == "shared", self.aspect
        shared[DISTORTION], shared[OUTER_DISTORTION] = self.distortion, self.outer_distortion
        shared[READOUT], shared[PRINCIPAL] = self.readout, self.principal
        return shared

    def ranges(self, tracks: Tracks) -> RangePrior | None:
        return self.prior.inverse_range(tracks) if self.prior and self.prior.inverse_range else None

    def unknowns(self, frame_count: int) -> tuple[Int[np.ndarray, "parameter"], Columns]:
        """The parameters that are the pose's or free, and each camera's unknowns for them."""
        frames = np.arange(frame_count)
        variable = frames >= (self.prior is None) if self.variable is None else self.variable
        centre_ids = frames if self.centre_ids is None else self.centre_ids
        # Each parameter is named after its first frame, which keeps the system banded.
        owner = np.repeat(frames[:, None], CAMERA_PARAMETERS, axis=1)
        owner[:, CENTRE] = np.searchsorted(centre_ids, centre_ids)[:, None]
        owner[:, self.shared] = frame_count
        is_free = np.tile(self.shared, (frame_count, 1))
        is_free[:, ROTATION] = variable[:, None]
        is_free[:, CENTRE] = ~np.isin(centre_ids, centre_ids[~variable])[:, None]
        is_free[:, FOCAL] = self.focal != "fixed"
        if self.variable is not None:
            is_free[:, FOCAL] &= variable
        names = owner * CAMERA_PARAMETERS + np.arange(CAMERA_PARAMETERS)
        columns = np.full(owner.shape, -1)
        columns[is_free] = np.unique(names[is_free], return_inverse=True)[1]
        used = np.flatnonzero(is_free.any(axis=0) | (np.arange(CAMERA_PARAMETERS) < FOCAL))
        return used, columns[:, used]
