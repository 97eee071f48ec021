"""A truncated signed distance function on a sparse voxel grid (Curless and Levoy, 1996)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor
from torch.nn.functional import pad

from models.cache3d.cache import Cache, Rasterised
from models.cache3d.camera import Camera, as_tensor
from models.cache3d.depth import DepthMap, known_depth
from models.cache3d.gaussians import Gaussians
from models.cache3d.harmonics import matte
from models.cache3d.lifting import BLUR, OPACITY
from models.cache3d.splatting import splat
from models.cache3d.views import View

Measured = Sequence[tuple[View, DepthMap]]

# A scene that needs more, as noisy depth does, gets voxels this many times as wide until it fits.
MAX_VOXELS, _COARSER = 2**21, 1.5
# A voxel's side, in pixels at the median depth.
_VOXEL_PIXELS = 1.4
# In voxels, to either side of a surface.
_TRUNCATION = 4
# Voxels are allocated in cubes of this side, which bridges the gaps between distant pixels.
_BLOCK = 4
# Three coordinates of this many bits make one key.
_BITS = 20
_MIDDLE = 2 ** (_BITS - 1)
_STRIDES = (1 << 2 * _BITS, 1 << _BITS, 1)
# Of the splats that show the surface, in voxels: wider ones blur, narrower ones are not opaque.
_SPLAT_DEVIATION = 0.52


@dataclass(frozen=True)
class _Grid:
    centre: Float[Tensor, "3 1"]
    voxel: float

    def keys(self, points: Float[Tensor, "3 point"]) -> Int64[Tensor, "key"]:
        """Of the first voxel of each block that holds a point, once each."""
        cells = ((points - self.centre) / (self.voxel * _BLOCK)).floor_() * _BLOCK + _MIDDLE
        is_inside = ((cells >= 0) & (cells < 2**_BITS - _BLOCK)).all(0)
        return (cells[:, is_inside].long() * self._strides).sum(0).unique_consecutive().unique()

    def voxels(self, blocks: Int64[Tensor, "block"]) -> Int64[Tensor, "voxel"]:
        """The keys of all their voxels, in order."""
        within = torch.cartesian_prod(*self._strides * torch.arange(_BLOCK, device=blocks.device))
        return (blocks[:, None] + within.sum(1)).flatten().sort().values

    def positions(self, keys: Int64[Tensor, "voxel"]) -> Float[Tensor, "3 voxel"]:
        cells = keys // self._strides % 2**_BITS - _MIDDLE
        return (cells + 0.5) * self.voxel + self.centre

    @cached_property
    def _strides(self) -> Int64[Tensor, "3 1"]:
        return torch.tensor(_STRIDES, device=self.centre.device)[:, None]


class VoxelGrid(Cache[Gaussians]):
    """Fuses the views' depth and colour, and keeps the surface: a splat at each zero crossing."""

    def _build(self, views: Sequence[View]) -> Gaussians | None:
        pairs = zip(views, known_depth(views), strict=True)
        if not (measured := [(view, depth) for view, depth in pairs if depth.any()]):
            return None
        grid, keys = _allocate(measured)
        positions = grid.positions(keys)
        distances, colours, is_seen = _fuse(positions, measured, _TRUNCATION * grid.voxel)
        values = torch.cat([positions, colours])[:, is_seen]
        surface = _zero_crossings(keys[is_seen], distances[is_seen], values)
        return _as_splats(surface, grid.voxel) if surface.numel() else None

    def _draw(self, scene: Gaussians, cameras: Sequence[Camera]) -> Rasterised:
        drawn = splat(scene, cameras, BLUR)
        return Rasterised(drawn.colours, drawn.opacity)


def _allocate(measured: Measured) -> tuple[_Grid, Int64[Tensor, "voxel"]]:
    """The voxels near surfaces. The views set their size, since a clip's unit is arbitrary."""
    pixel_sizes = torch.cat(
        [depth[depth > 0] / view.camera.pixel_intrinsics[0, 0] for view, depth in measured]
    )
    centre = as_tensor(measured[0][0].camera.centre[:, None], pixel_sizes.device)
    voxel = _VOXEL_PIXELS * float(pixel_sizes.median())
    while True:
        grid = _Grid(centre, voxel)
        near = [_blocks_near(grid, view.camera, depth) for view, depth in measured]
        if len(blocks := torch.cat(near).unique()) * _BLOCK**3 <= MAX_VOXELS:
            return grid, grid.voxels(blocks)
        voxel *= _COARSER


def _blocks_near(grid: _Grid, camera: Camera, depth: DepthMap) -> Int64[Tensor, "block"]:
    """Those on each pixel's surface, and a little before and behind it."""
    rays, is_known = camera.rays(depth.device), depth > 0
    offsets = torch.arange(-1, 2, device=depth.device)[:, None] * (_BLOCK / 2 * grid.voxel)
    from_centre = (rays[:, None, is_known] * (depth[is_known] + offsets)).flatten(1)
    return grid.keys(from_centre + as_tensor(camera.centre[:, None], depth.device))


def _fuse(
    positions: Float[Tensor, "3 voxel"],
    measured: Measured,
    truncation: float,
) -> tuple[Float[Tensor, "voxel"], Float[Tensor, "3 voxel"], Bool[Tensor, "voxel"]]:
    """The mean signed distance and colour of each voxel, and whether it is near a seen surface."""
    distances, votes, colour_votes = positions.new_zeros(3, positions.shape[1])
    colours = torch.zeros_like(positions)
    for view, depth in measured:
        pixels, voxel_depth = view.camera.locate(positions)
        # The padding is the pixel of every voxel out of view.
        surface = pad(depth.flatten(), (0, 1))[pixels]
        distance = surface - voxel_depth
        is_visible = (surface > 0) & (distance > -truncation)
        is_near = is_visible & (distance < truncation)
        distances += distance.clamp(max=truncation) * is_visible
        votes += is_visible
        colours += pad(view.colours.flatten(1), (0, 1)).index_select(1, pixels) * is_near
        colour_votes += is_near
    return distances / votes, colours / colour_votes, colour_votes > 0


def _zero_crossings(
    keys: Int64[Tensor, "voxel"],
    distances: Float[Tensor, "voxel"],
    values: Float[Tensor, "value voxel"],
) -> Float[Tensor, "value crossing"]:
    """`values` interpolated to where the distance changes sign between neighbouring voxels."""
    crossings = []
    for stride in _STRIDES:
        after = torch.searchsorted(keys, keys + stride).clamp_(max=len(keys) - 1)
        changes = (keys[after] == keys + stride) & ((distances > 0) != (distances[after] > 0))
        first, second = changes.nonzero()[:, 0], after[changes]
        share = distances[first] / (distances[first] - distances[second])
        crossings.append(torch.lerp(values[:, first], values[:, second], share))
    return torch.cat(crossings, dim=1)


def _as_splats(surface: Float[Tensor, "6 point"], voxel: float) -> Gaussians:
    means, colours = (each.T.contiguous() for each in surface.split(3))
    covariance = torch.eye(3, device=means.device) * (_SPLAT_DEVIATION * voxel) ** 2
    opacities = means.new_full((len(means),), OPACITY)
    return Gaussians(means, covariance.repeat(len(means), 1, 1), opacities, matte(colours))
