"""What an adjustment may change."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.elimination import Columns
from annotate.geometry.bundle.prior import CameraPrior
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
    principal: tuple[bool, bool] = (False, False)
    """Across, and down."""
    aspect: bool = False

    @property
    def translates(self) -> bool:
        return self.centre_ids is None or bool(self.centre_ids[0] != self.centre_ids[-1])

    @property
    def lens_terms(self) -> int:
        """How many free terms of the lens can mimic parallax."""
        return self.distortion + (self.focal == "zooming")

    def unknowns(self, frame_count: int) -> tuple[Int[np.ndarray, "parameter"], Columns]:
        """The parameters that are the pose's or free, and each camera's unknowns for them."""
        frames = np.arange(frame_count)
        variable = frames >= (self.prior is None) if self.variable is None else self.variable
        centre_ids = frames if self.centre_ids is None else self.centre_ids
        # Each parameter is named after its first frame, which keeps the system banded.
        owner = np.repeat(frames[:, None], CAMERA_PARAMETERS, axis=1)
        owner[:, CENTRE] = np.searchsorted(centre_ids, centre_ids)[:, None]
        owner[:, FOCAL + 1 :] = frame_count
        if self.focal == "shared":
            owner[:, FOCAL] = frame_count
        is_free = np.zeros(owner.shape, bool)
        is_free[:, ROTATION] = variable[:, None]
        is_free[:, CENTRE] = ~np.isin(centre_ids, centre_ids[~variable])[:, None]
        is_free[:, FOCAL], is_free[:, DISTORTION] = self.focal != "fixed", self.distortion
        if self.variable is not None:
            is_free[:, FOCAL] &= variable
        is_free[:, READOUT], is_free[:, PRINCIPAL] = self.readout, self.principal
        is_free[:, ASPECT], is_free[:, OUTER_DISTORTION] = self.aspect, self.outer_distortion
        names = owner * CAMERA_PARAMETERS + np.arange(CAMERA_PARAMETERS)
        columns = np.full(owner.shape, -1)
        columns[is_free] = np.unique(names[is_free], return_inverse=True)[1]
        used = np.flatnonzero(is_free.any(axis=0) | (np.arange(CAMERA_PARAMETERS) < FOCAL))
        return used, columns[:, used]
