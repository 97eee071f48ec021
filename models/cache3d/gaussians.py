"""A scene as anisotropic 3D Gaussians (Kerbl et al., 2023)."""

from dataclasses import dataclass
from math import isqrt

from jaxtyping import Bool, Float
from torch import Tensor

MAX_DEGREE = 4


@dataclass(frozen=True)
class Gaussians:
    """Everything is in the world's axes and unit."""

    means: Float[Tensor, "gaussian 3"]
    covariances: Float[Tensor, "gaussian 3 3"]
    opacities: Float[Tensor, "gaussian"]
    """At the mean, from 0 to 1."""
    harmonics: Float[Tensor, "gaussian 3 coefficient"]
    """For red, green and blue, (degree + 1)^2 coefficients in the basis of 3D Gaussian splatting.

    The colour is 0.5 plus their sum in the direction from the camera to the mean, and at least 0.
    """

    def __post_init__(self) -> None:
        count = len(self.means)
        shapes = [tuple(each.shape) for each in vars(self).values()]
        expected = [(count, 3), (count, 3, 3), (count,), (count, 3, (self.degree + 1) ** 2)]
        if shapes != expected or not 0 <= self.degree <= MAX_DEGREE:
            raise ValueError(
                "Gaussians take shapes (N, 3), (N, 3, 3), (N,) and (N, 3, (degree + 1)^2) with a "
                f"degree of 0 to {MAX_DEGREE}, not {shapes}"
            )

    def __len__(self) -> int:
        return len(self.means)

    def only(self, is_kept: Bool[Tensor, "gaussian"]) -> "Gaussians":
        return Gaussians(*(each[is_kept] for each in vars(self).values()))

    @property
    def degree(self) -> int:
        return isqrt(self.harmonics.shape[-1]) - 1
