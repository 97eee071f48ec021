"""CamI2V's largest epipolar attention layer: ours in tiles, beside upstream's with a dense mask.

python -m benchmarks.epipolar POSE_FILE... --upstream CAMC2V_CHECKOUT
"""

import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tyro.conf import Positional

from benchmarks import measuring
from benchmarks.measuring import DEVICE, HALF_ON_GPU, ON_GPU
from benchmarks.upstream_diffusion import import_from
from clipset.cameras import pinhole
from clipset.command import run_command
from clipset.errors import InputError
from clipset.posefile import read_pose_file
from models.batch import Cameras
from models.epipolar.attention import EpipolarAttention
from models.epipolar.lines import epipolar_lines, within_reach
from models.epipolar.pattern import SparsePattern, Tiles, sparse_pattern
from models.networks.camera_control import REGISTERS
from models.published_names import ATTENTION, rename
from models.settings import ModelSettings

FULL = ModelSettings()
WIDTH, HEAD_WIDTH, SIZE = FULL.unet.widths[0], FULL.unet.head_width, FULL.latent_size
EVALUATION_STRIDE = 8
REPEATS = 10 if ON_GPU else 2


def main(pose_files: Positional[list[Path]], upstream: Path) -> None:
    """Each pose file gives a camera path: 16 frames, 8 apart where it is long enough."""
    import_from(upstream)
    tokens = FULL.frame_count * SIZE**2
    print(f"{tokens} tokens, {WIDTH} wide, {HALF_ON_GPU}, {measuring.hardware()}\n")
    print("| Path | Open | Scored | Pass | Upstream | Ours | Speed | Memory | Difference |")
    print("|---|---|---|---|---|---|---|---|---|")
    for path in pose_files:
        lines = epipolar_lines(*[_read_cameras(path)] * 2, SIZE, FULL.frame_size, DEVICE)
        mask, pattern = within_reach(lines, SIZE), sparse_pattern(lines, SIZE, REGISTERS)
        scored = sum(tiles.visible.numel() for tiles in pattern.groups)
        shares = f"{mask.count_nonzero() / tokens**2:.1%} | {scored / tokens**2:.1%}"
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "mask.pt"), Path(folder, "pattern.pt")
            torch.save(mask, files[0])
            torch.save(pattern, files[1])
            del mask, pattern
            for label, backward in (("forward", False), ("forward and backward", True)):
                results = (measuring.in_fresh_process(_measure, file, backward) for file in files)
                print(f"| {path.stem} | {shares} | {label} | {_compare(*results)} |", flush=True)


def _read_cameras(path: Path) -> Cameras:
    trajectory = read_pose_file(path)
    stride = min(EVALUATION_STRIDE, (len(trajectory.intrinsics) - 1) // (FULL.frame_count - 1))
    if stride == 0:
        raise InputError(f"{path}: has fewer than {FULL.frame_count} poses")
    frames = stride * np.arange(FULL.frame_count)[None]
    focal = trajectory.intrinsics[frames, 1, 1]  # That of a square crop of a wide frame.
    return Cameras(trajectory.camera_from_world[frames], pinhole(focal, focal))


def _measure(file: Path, backward: bool) -> tuple[float, int, np.ndarray]:
    """Seconds, peak bytes (the mask or pattern included), and the output or input's gradient."""
    torch.manual_seed(0)
    heads = WIDTH // HEAD_WIDTH
    theirs = import_module("baseline.cami2v.epipolar").EpipolarCrossAttention(
        WIDTH, heads=heads, dim_head=HEAD_WIDTH, num_register_tokens=REGISTERS
    )
    ours = EpipolarAttention(WIDTH, heads, HEAD_WIDTH, REGISTERS)
    tensors = theirs.state_dict().items()
    ours.load_state_dict({rename(f".{name}", ATTENTION)[1:]: tensor for name, tensor in tensors})
    tokens, gradient = torch.randn(2, 1, FULL.frame_count * SIZE**2, WIDTH).to(DEVICE, HALF_ON_GPU)
    tokens.requires_grad_()

    before = measuring.reset_peak_bytes()
    with torch.serialization.safe_globals([SparsePattern, Tiles]):
        pattern = torch.load(file, weights_only=True)
    layer = (ours if isinstance(pattern, SparsePattern) else theirs).to(DEVICE, HALF_ON_GPU)

    def run() -> torch.Tensor:
        with torch.set_grad_enabled(backward):
            output = layer(tokens, tokens, pattern)
        if not backward:
            return output
        return torch.autograd.grad(output, [tokens, *layer.parameters()], gradient)[0]

    result = run()
    peak = measuring.peak_bytes() - before
    return measuring.best_seconds(run, REPEATS), peak, result.float().cpu().numpy()


def _compare(theirs: tuple[Any, ...], ours: tuple[Any, ...]) -> str:
    costs = [f"{seconds:.3g} s, {peak / 2**20:.0f} MiB" for seconds, peak, _ in (theirs, ours)]
    ratios = [f"{theirs[0] / ours[0]:.1f}x", f"{theirs[1] / ours[1]:.1f}x less"]
    return " | ".join([*costs, *ratios, f"{np.abs(theirs[2] - ours[2]).max():.0e}"])


if __name__ == "__main__":
    run_command(main)
