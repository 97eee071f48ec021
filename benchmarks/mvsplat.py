"""Our MVSplat beside the official encoder: the same Gaussians, and how much faster.

python -m benchmarks.mvsplat DATASET --upstream CHECKOUT [--weights re10k.ckpt]
"""

import sys
import tempfile
import warnings
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro
from torch import Tensor

from benchmarks.markdown import print_header
from benchmarks.measuring import DEVICE, best_seconds, hardware, in_fresh_process, peak_bytes
from benchmarks.upstream_mvsplat import Official
from clipset.errors import InputError
from clipset.samples import Window, load_sample
from clipset.store.collection import open_some_clips
from clipset.support.command import run_command
from clipset.support.weights import read_checkpoint
from models.cache3d import mvsplat
from models.cache3d.gaussians import Gaussians
from tests.models.mvsplat_seeds import comparable, write_checkpoint

TOLERANCE = 1e-3  # Rounding alone reaches a tenth of this.
STRIDE = 10  # Far enough apart for the camera to have moved.


def compare(
    data: tyro.conf.Positional[Path],
    upstream: Path,
    weights: Path | None = None,
    views: tuple[int, ...] = (2, 3, 5),
    repeats: int = 2,
) -> None:
    """Run both in float32 on 256x256 frames of the first clip that is long enough.

    Args:
        data: An output of `c2v annotate`.
        upstream: A checkout of donydchen/mvsplat.
        weights: By default both get the same seeded random weights.
        views: The numbers of views to try.
        repeats: The best time of so many counts.
    """
    clips = [clip for clip in open_some_clips(data) if len(clip) > STRIDE * max(views)]
    if not clips:
        raise InputError(f"{data}: no clip has more than {STRIDE * max(views)} frames")
    print(f"{clips[0].id}, {'real' if weights else 'seeded'} weights, {hardware()}\n")
    print_header(
        "Views", "Official", "Ours", "Speed", "Official's memory", "Ours", "Largest difference"
    )
    differences = []
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = weights or write_checkpoint(Path(folder))
        for count in views:
            target = load_sample(clips[0], Window(range(0, STRIDE * count, STRIDE)))["target"]
            inputs = (
                target["frames"].movedim(1, -1),
                target["camera_from_world"],
                target["intrinsics"],
            )
            (slow, large, expected), (fast, small, found) = (
                in_fresh_process(_measure, checkout, checkpoint, inputs, repeats)
                for checkout in (upstream, None)
            )
            difference, name = max(
                (np.nan_to_num(np.abs(found[name] - x).max() / np.abs(x).max(), nan=np.inf), name)
                for name, x in expected.items()
            )
            differences.append(difference)
            print(
                f"| {count} | {slow:.2f} s | {fast:.2f} s | {slow / fast:.1f}x "
                f"| {large / 1e9:.1f} GB | {small / 1e9:.1f} GB | {difference:.1e} ({name}) |",
                flush=True,
            )
    if max(differences) > TOLERANCE:
        sys.exit(f"outputs differ by {max(differences):.1e} of their largest value")


def _measure(
    checkout: Path | None, checkpoint: Path, inputs: tuple[Tensor, ...], repeats: int
) -> tuple[float, int, dict[str, np.ndarray]]:
    """Seconds, peak bytes and outputs. Ours does the official's extra work on harmonics too."""
    warnings.simplefilter("ignore")
    torch.backends.cudnn.allow_tf32 = False  # Or a GPU's convolutions keep three digits only.
    if checkout is None:
        network = mvsplat.load(checkpoint, DEVICE, align_masks=False)
        predict = partial(network.predict, official_harmonics=True)
    else:
        official = Official(checkout, len(inputs[0]), DEVICE)
        official.load(read_checkpoint(checkpoint))
        predict = partial(official.predict)
    last: deque[Gaussians] = deque(maxlen=1)
    seconds = best_seconds(lambda: last.append(predict(*inputs)), repeats)
    peak = peak_bytes()
    return seconds, peak, {n: x.cpu().numpy() for n, x in comparable(last[0], inputs[1]).items()}


if __name__ == "__main__":
    run_command(compare)
