"""CamI2V's largest epipolar attention layer: ours in tiles, beside upstream's with a dense mask.

python -m benchmarks.epipolar POSE_FILE... --upstream CAMC2V_CHECKOUT
"""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tyro.conf import Positional

from benchmarks import measuring
from benchmarks.cutting import cut_path
from benchmarks.markdown import print_header
from benchmarks.measuring import DEVICE, HALF_ON_GPU
from benchmarks.upstream_diffusion import import_from
from clipset.cameras import pinhole
from clipset.support.command import run_command
from models.batch import Cameras
from models.networks.camera_control import REGISTERS
from models.networks.epipolar.attention import EpipolarAttention
from models.networks.epipolar.lines import epipolar_lines, within_reach
from models.networks.epipolar.pattern import SparsePattern, Tiles, sparse_pattern
from models.settings import ModelSettings
from models.video_diffusion.published_names import ATTENTION, rename

FULL = ModelSettings()
WIDTH, HEAD_WIDTH, SIZE = FULL.unet.widths[0], FULL.unet.head_width, FULL.latent_size
UPSTREAM_LAYER = "CamContextI2V/baseline/cami2v/epipolar.py"  # Its package would need Lightning.


def main(pose_files: Positional[list[Path]], upstream: Path, repeats: int = 3) -> None:
    """Each pose file gives a camera path: 16 frames, 8 apart where it is long enough."""
    import_from(upstream)
    tokens = FULL.frame_count * SIZE**2
    print(f"{tokens} tokens, {WIDTH} wide, {HALF_ON_GPU}, {measuring.hardware()}\n")
    print_header(
        "Path", "Open", "Scored", "Pass", "Upstream", "Ours", "Speed", "Memory", "Difference"
    )
    for path in pose_files:
        cameras = _read_cameras(path)
        lines = epipolar_lines(cameras, cameras, SIZE, FULL.frame_size, DEVICE)
        mask, pattern = within_reach(lines, SIZE), sparse_pattern(lines, SIZE, REGISTERS)
        scored = sum(tiles.visible.numel() for tiles in pattern.groups)
        shares = f"{mask.count_nonzero() / tokens**2:.1%} | {scored / tokens**2:.1%}"
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "mask.pt"), Path(folder, "pattern.pt")
            torch.save(mask, files[0])
            torch.save(pattern, files[1])
            del mask, pattern
            for label, backward in (("forward", False), ("forward and backward", True)):
                options = upstream, backward, repeats
                results = (measuring.in_fresh_process(_measure, file, *options) for file in files)
                print(f"| {path.stem} | {shares} | {label} | {_compare(*results)} |", flush=True)


def _read_cameras(path: Path) -> Cameras:
    _, cut = cut_path(path)
    focal = cut.intrinsics[None, :, 1, 1]  # That of a square crop of a wide frame.
    return Cameras(cut.camera_from_world[None], pinhole(focal, focal))


def _measure(
    file: Path, upstream: Path, backward: bool, repeats: int
) -> tuple[float, int, np.ndarray]:
    """Seconds, peak bytes (the mask or pattern included), and the output or input's gradient."""
    torch.manual_seed(0)
    heads = WIDTH // HEAD_WIDTH
    theirs = runpy.run_path(str(upstream / UPSTREAM_LAYER))["EpipolarCrossAttention"](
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

    latest: list[torch.Tensor] = []

    def run() -> None:
        latest.clear()
        with torch.set_grad_enabled(backward):
            result = layer(tokens, tokens, pattern)
        if backward:
            result = torch.autograd.grad(result, [tokens, *layer.parameters()], gradient)[0]
        latest.append(result)

    seconds = measuring.best_seconds(run, repeats)
    return seconds, measuring.peak_bytes() - before, latest[0].float().cpu().numpy()


def _compare(theirs: tuple[Any, ...], ours: tuple[Any, ...]) -> str:
    costs = [f"{seconds:.3g} s, {peak / 2**20:.0f} MiB" for seconds, peak, _ in (theirs, ours)]
    ratios = [f"{theirs[0] / ours[0]:.1f}x", f"{theirs[1] / ours[1]:.1f}x less"]
    return " | ".join([*costs, *ratios, f"{np.abs(theirs[2] - ours[2]).max():.0e}"])


if __name__ == "__main__":
    run_command(main)
