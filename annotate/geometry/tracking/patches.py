"""Drift control: every track is aligned with the patch that it was born with, not the last one."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float32

Image = Float32[np.ndarray, "height width"]
Warps = Float32[np.ndarray, "patch 2 3"]
"""Affine maps from offsets in a patch to OpenCV pixels; the last column is the track's position."""

RADIUS = 7
_SIDE = 2 * RADIUS + 1
_Y, _X = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1).astype(np.float32)
_OFFSETS = np.stack([_X, _Y, np.ones_like(_X)])
_WINDOW = np.exp(-(_X**2 + _Y**2) / (2 * (0.7 * RADIUS) ** 2))
_WINDOW /= _WINDOW.sum()
_STEPS = 4
# A corner looks the same at every scale, so its shape may only change where the image insists.
_SHAPE_DAMPING = 0.3


@dataclass(frozen=True)
class Patches:
    """Templates for inverse compositional alignment (Baker and Matthews, 2004)."""

    template: Float32[np.ndarray, "patch pixel"]
    step_from_error: Float32[np.ndarray, "patch 6 pixel"]

    @classmethod
    def extract(cls, image: Image, warps: Warps) -> "Patches":
        template = _sample(image, warps)
        squares = template.reshape(-1, _SIDE, _SIDE)
        across, down = np.gradient(squares, axis=2), np.gradient(squares, axis=1)
        gradient = np.stack([across, down], axis=1).reshape(-1, 2, 1, _SIDE**2)
        descent = (gradient * _OFFSETS).reshape(-1, 6, _SIDE**2)
        # What a change of brightness or contrast explains says nothing about motion.
        descent -= (descent @ _WINDOW)[..., None]
        descent -= (descent @ (template * _WINDOW)[..., None]) * template[:, None]
        weighted = descent * _WINDOW
        hessian = weighted @ descent.transpose(0, 2, 1)
        damping = _SHAPE_DAMPING * (hessian[:, 2, 2] + hessian[:, 5, 5])
        hessian += damping[:, None, None] * np.diag(np.array([1, 1, 0, 1, 1, 0], np.float32))
        return cls(template, np.linalg.inv(hessian + 1e-6 * np.eye(6, dtype=np.float32)) @ weighted)

    def __getitem__(self, wanted: Bool[np.ndarray, "patch"]) -> "Patches":
        return Patches(self.template[wanted], self.step_from_error[wanted])

    def __add__(self, other: "Patches") -> "Patches":
        templates = np.concatenate([self.template, other.template])
        return Patches(templates, np.concatenate([self.step_from_error, other.step_from_error]))

    def align(self, image: Image, warps: Warps) -> tuple[Warps, Float32[np.ndarray, "patch"]]:
        """The warps nearby that fit `image` best, and their correlation with the templates."""
        for _ in range(_STEPS):
            error = _sample(image, warps) - self.template
            step = (self.step_from_error @ error[..., None]).reshape(-1, 2, 3)
            warps = warps - warps[:, :, :2] @ step
        return warps, (_sample(image, warps) * self.template) @ _WINDOW


def upright_warps(positions: Float32[np.ndarray, "patch 2"]) -> Warps:
    warps = np.tile(np.eye(2, 3, dtype=np.float32), (len(positions), 1, 1))
    warps[:, :, 2] = positions
    return warps


def _sample(image: Image, warps: Warps) -> Float32[np.ndarray, "patch pixel"]:
    """The patches under `warps`, with zero mean and unit variance."""
    if not len(warps):
        return np.zeros((0, _SIDE**2), np.float32)
    x, y = warps[:, 0] @ _OFFSETS, warps[:, 1] @ _OFFSETS
    values = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    values = values - (values @ _WINDOW)[:, None]
    return values / np.sqrt(np.square(values) @ _WINDOW + 1e-4)[:, None]
