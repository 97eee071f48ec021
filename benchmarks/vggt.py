"""Our VGGT beside the official package: the same answers, and how much faster.

    python -m benchmarks.vggt parity VIDEO... [--weights ID_OR_PATH] [--upstream CHECKOUT]
    python -m benchmarks.vggt speed VIDEO [--weights ID_OR_PATH] [--upstream CHECKOUT]
    python -m benchmarks.vggt operations VIDEO...
    python -m benchmarks.vggt keyframes VIDEO [--weights ID_OR_PATH] [--upstream CHECKOUT]

The official `vggt` package is taken from the import path, or from the folder `--upstream`.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import tyro

from annotate.geometry import vggt as ours
from annotate.geometry.interface import Frames
from annotate.geometry.vggt.checkpoint import find_checkpoint
from benchmarks.markdown import print_header, print_row
from benchmarks.measuring import (
    DEVICE,
    ON_GPU,
    best_seconds,
    hardware,
    in_fresh_process,
)
from benchmarks.upstream_vggt import (
    TIMED_DTYPE,
    TOLERANCE,
    Official,
    dtype_name,
    import_from,
    largest_differences,
    measure,
)
from benchmarks.vggt_keyframes import count_operations, frames_shown, time_all_stages
from clipset.errors import InputError
from clipset.support.command import run_command
from clipset.support.devices import fastest_dtype
from clipset.video import iter_frames, read_video

PARITY_STRIDE = 10  # Far enough apart for the camera to have moved.


def parity(
    videos: tyro.conf.Positional[list[Path]],
    weights: str = ours.DEFAULT_WEIGHTS,
    upstream: Path | None = None,
    frames: int = 2,
) -> None:
    """Print how far our outputs lie from the official ones in float32; fail above 1e-4."""
    checkpoint = _find_both(weights, upstream)
    torch.backends.cudnn.allow_tf32 = False  # Or a GPU's convolutions keep three digits only.
    clips = [_read_frames(video, frames, PARITY_STRIDE) for video in videos]
    expected = list(map(Official(checkpoint).geometry, clips))
    print_header(
        "Frames", "Our type", "Rotation", "Translation", "Focal length", "Depth", "Confidence"
    )
    worst = []
    for dtype in dict.fromkeys([torch.float32, fastest_dtype(DEVICE)]):
        backend = ours.load(checkpoint, dtype_name(dtype))
        for clip, official in zip(clips, expected, strict=True):
            differences = largest_differences(backend(clip), official)
            cells = " | ".join(f"{difference:.1e}" for difference in differences)
            print(f"| {_describe(clip)} | {dtype_name(dtype)} | {cells} |", flush=True)
            worst += differences if dtype == torch.float32 else []
    if not np.max(worst) <= TOLERANCE:
        sys.exit(f"float32 differs by {np.max(worst):.1e}, more than {TOLERANCE}")


def speed(
    video: tyro.conf.Positional[Path],
    weights: str = ours.DEFAULT_WEIGHTS,
    upstream: Path | None = None,
    frames: int = 100 if ON_GPU else 8,
) -> None:
    """Print frames per second and peak memory of both, each in a process of its own."""
    checkpoint = _find_both(weights, upstream)
    clip = _read_frames(video, frames, stride=1)
    results = {
        name: in_fresh_process(measure, name, checkpoint, clip) for name in ("official", "ours")
    }
    print(f"{_describe(clip)}, {dtype_name(TIMED_DTYPE)}, {hardware()}\n")
    print_header("", "Seconds", "Frames/s", "Speed", "Peak memory")
    for name, (seconds, peak) in results.items():
        print(
            f"| {name} | {seconds:.2f} | {frames / seconds:.3g} "
            f"| {results['official'][0] / seconds:.2f}x | {peak / 1e9:.1f} GB |"
        )
    count, limit = count_operations(ours.prepare(clip).frames.shape), _matrix_product_rate()
    share = count / results["ours"][0] / limit
    print(
        f"\nOurs does {count / 1e12:.1f} TFLOP, at {share:.0%} of the "
        f"{limit / 1e12:.3g} TFLOP/s that one large matrix product reaches."
    )


def operations(videos: tyro.conf.Positional[list[Path]]) -> None:
    """Print the network's arithmetic on every frame of each clip, and on its keyframes alone."""
    print_header("Clip", "Frames", "Keyframes", "TFLOP on all", "On keyframes", "Ratio")
    for video in videos:
        frames = read_video(video)
        shape, counts = ours.prepare(frames[:1]).frames.shape[1:], np.array(frames_shown(frames))
        every, few = (
            sum(count_operations((int(n), *shape)) for n in each) / 1e12 for each in counts.T
        )
        figures = f"{every:.0f}", f"{few:.0f}", f"{every / few:.1f}x"
        print_row(video.stem, len(frames), counts[:, 1].sum(), *figures)


def keyframes(
    video: tyro.conf.Positional[Path],
    weights: str = ours.DEFAULT_WEIGHTS,
    upstream: Path | None = None,
    frames: int = 100 if ON_GPU else 30,
) -> None:
    """Print frames per second of the official network alone, and of all our stages."""
    checkpoint = _find_both(weights, upstream)
    clip = _read_frames(video, frames, stride=1)
    print(f"{_describe(clip)}, {dtype_name(TIMED_DTYPE)}, {hardware()}\n")
    print_header("", "Frames shown", "Seconds", "Frames/s", "Speed")
    own, shown = in_fresh_process(time_all_stages, checkpoint, clip)
    official, _ = in_fresh_process(measure, "official", checkpoint, clip)
    for name, count, seconds in ("official", frames, official), ("ours, all stages", shown, own):
        figures = f"{seconds:.1f}", f"{frames / seconds:.3g}", f"{official / seconds:.2f}x"
        print_row(name, count, *figures)


def _matrix_product_rate() -> float:
    side = 8192 if ON_GPU else 4096
    matrix = torch.randn(side, side, device=DEVICE, dtype=TIMED_DTYPE)
    return 2 * side**3 / best_seconds(lambda: matrix @ matrix, repeats=5)


def _find_both(weights: str, upstream: Path | None) -> Path:
    import_from(upstream)
    return find_checkpoint(weights)


def _read_frames(video: Path, count: int, stride: int) -> Frames:
    frames = [frame for _, frame in islice(iter_frames(video), 0, count * stride, stride)]
    if len(frames) < count:
        raise InputError(f"{video}: too short for {count} frames, {stride} apart")
    return np.stack(frames)


def _describe(clip: Frames) -> str:
    return f"{len(clip)} of {clip.shape[2]}x{clip.shape[1]}"


if __name__ == "__main__":
    run_command(
        {"parity": parity, "speed": speed, "operations": operations, "keyframes": keyframes}
    )
