"""What both rasterisers give, and the limits of gsplat's kernels, which ours keeps too."""

from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

# numba keeps these in its cached code: after a change, delete this folder's __pycache__.
TILE = 16
NEAR = 0.01
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.999
# The projection's Jacobian fails far off screen, so it is taken at most this share of a side out.
JACOBIAN_MARGIN = 0.15
# In square pixels. Networks that predict Gaussians are trained with it.
STANDARD_BLUR = 0.3


class Splatted(NamedTuple):
    """Sums along each ray, weighted by alpha compositing. Divide by the opacity for means."""

    colours: Float[Tensor, "frame 3 height width"]
    depth: Float[Tensor, "frame 1 height width"]
    opacity: Float[Tensor, "frame 1 height width"]
