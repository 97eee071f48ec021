"""CamI2V's largest epipolar attention layers: in tiles, beside torch's kernel with a dense mask."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor

from benchmarks.generation import room_batch
from benchmarks.gpu.checks import Check, Options, within
from benchmarks.gpu.probing import relative_error, timed
from benchmarks.measuring import DEVICE, HALF_ON_GPU, ON_GPU
from benchmarks.upstream_vggt import dtype_name
from clipset.support.devices import fastest_dtype
from models.networks.camera_control import REGISTERS
from models.networks.epipolar.attention import EpipolarAttention
from models.networks.epipolar.lines import Lines, epipolar_lines
from models.networks.epipolar.pattern import Pattern, dense_mask, sparse_pattern
from models.networks.epipolar.trial import fused_steps
from models.presets import model_settings

LEVELS = 0, 1  # The model uses tiles at the first, and on a GPU a mask at the second.
# Tiles may be this many times as far from float32 as the dense mask is, or as near as rounding.
ERROR_RATIO, ROUNDING = 2.0, 1e-5


def checks(options: Options) -> Iterator[Check]:
    settings = model_settings("cami2v", options.preset)
    cameras, unet = room_batch(settings).video.cameras, settings.unet
    for level in LEVELS:
        size, width = settings.latent_size >> level, unet.widths[level]
        lines = epipolar_lines(cameras, cameras, size, settings.frame_size, DEVICE)
        torch.manual_seed(0)
        layer = EpipolarAttention(width, width // unet.head_width, unet.head_width, REGISTERS)
        yield from _compare(layer.to(DEVICE), lines, size, width)


def _compare(exact: EpipolarAttention, lines: Lines, size: int, width: int) -> Iterator[Check]:
    tokens, mask = lines.shape[1], dense_mask(lines, size, REGISTERS)
    tiles, *cost = timed(lambda: sparse_pattern(lines, size, REGISTERS))
    share = sum(int(group.visible.sum()) for group in tiles.groups) / int(mask.sum())
    yield within(
        f"{tokens} tokens, the tiles' pairs against the mask's", abs(share - 1), 1e-3, *cost
    )
    # Large enough for sharp attention, under which rounded scores would show.
    inputs = 4 * torch.randn(2, 1, tokens, width, device=DEVICE)
    expected = {backward: _run(exact, mask, inputs, backward) for backward in (False, True)}
    for dtype in dict.fromkeys([HALF_ON_GPU, fastest_dtype(DEVICE) if ON_GPU else torch.float32]):
        is_fused = ON_GPU and fused_steps(inputs.device, dtype, exact.head_width) is not None
        layer, rounded = deepcopy(exact).to(dtype), inputs.to(dtype)
        for backward, truth in expected.items():
            (dense, dense_s, _), (tiled, seconds, peak) = (
                timed(partial(_run, layer, pattern, rounded, backward), repeats=5)
                for pattern in (mask, tiles)
            )
            error, usual = relative_error(tiled, truth), relative_error(dense, truth)
            yield Check(
                f"{tokens} tokens, {dtype_name(dtype)}{', with backward' * backward}",
                is_fused == ON_GPU and error <= max(ERROR_RATIO * usual, ROUNDING),
                f"{'Triton' if is_fused else 'no Triton'}, {dense_s / seconds:.2f}x the mask's "
                f"speed; off by {error:.1e}, the mask by {usual:.1e}",
                seconds,
                peak,
            )


def _run(layer: EpipolarAttention, pattern: Pattern, inputs: Tensor, backward: bool) -> Tensor:
    """The output, or with `backward` the tokens' gradient."""
    tokens, gradient = inputs[0].detach().requires_grad_(), inputs[1]
    with torch.set_grad_enabled(backward):
        mixed = layer(tokens, tokens, pattern)
    return torch.autograd.grad(mixed, tokens, gradient)[0] if backward else mixed
