"""Drift control: every track is aligned with the patch that it was born with, not the last one."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float32

from annotate.geometry.tracking.alignment import (
    PIXELS,
    RADIUS,
    Image,
    Warps,
    align_templates,
    extract_templates,
)

__all__ = ["RADIUS", "Image", "Patches", "Warps", "upright_warps"]

# A corner looks the same at every scale, so its shape may only change where the image insists.
_SHAPE_DAMPING = 0.3
_IS_SHAPE = np.diag([1, 1, 0, 1, 1, 0])


@dataclass(frozen=True)
class Patches:
    """Templates for inverse compositional alignment (Baker and Matthews, 2004)."""

    template: Float32[np.ndarray, "patch pixel"]
    step_from_moments: Float32[np.ndarray, "patch 6 7"]

    @classmethod
    def extract(cls, image: Image, warps: Warps) -> "Patches":
        template = np.empty((len(warps), PIXELS), np.float32)
        products = np.empty((len(warps), 7, 7), np.float32)
        extract_templates(image, np.ascontiguousarray(warps), template, products)
        # What a change of contrast explains says nothing about motion.
        contrast = products[:, :6, 6:].astype(float)
        hessian = products[:, :6, :6] - contrast * contrast.transpose(0, 2, 1)
        damping = _SHAPE_DAMPING * (hessian[:, 2, 2] + hessian[:, 5, 5])
        inverse = np.linalg.inv(hessian + damping[:, None, None] * _IS_SHAPE + 1e-6 * np.eye(6))
        return cls(template, np.concatenate([inverse, -inverse @ contrast], axis=2, dtype="f4"))

    def __getitem__(self, wanted: Bool[np.ndarray, "patch"]) -> "Patches":
        return Patches(self.template[wanted], self.step_from_moments[wanted])

    def __add__(self, other: "Patches") -> "Patches":
        templates = np.concatenate([self.template, other.template])
        return Patches(templates, np.concatenate([self.step_from_moments, other.step_from_moments]))

    def align(self, image: Image, warps: Warps) -> tuple[Warps, Float32[np.ndarray, "patch"]]:
        """The warps nearby that fit `image` best, and their correlation with the templates."""
        warps = np.array(warps, np.float32, order="C")
        return warps, align_templates(image, self.template, self.step_from_moments, warps)


def upright_warps(positions: Float32[np.ndarray, "patch 2"]) -> Warps:
    warps = np.tile(np.eye(2, 3, dtype=np.float32), (len(positions), 1, 1))
    warps[:, :, 2] = positions
    return warps
