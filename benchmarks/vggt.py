"""Our VGGT beside the official package: the same answers, and how much faster.

    python -m benchmarks.vggt parity VIDEO... [--weights ID_OR_PATH] [--upstream CHECKOUT]
    python -m benchmarks.vggt speed VIDEO [--weights ID_OR_PATH] [--upstream CHECKOUT]

The official `vggt` package is taken from the import path, or from the folder `--upstream`.
"""

import importlib.util
import sys
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import tyro
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from annotate.geometry import vggt as ours
from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.vggt.checkpoint import empty_network, find_checkpoint
from annotate.geometry.vggt.sizes import Sizes
from benchmarks.markdown import print_header
from benchmarks.measuring import (
    DEVICE,
    ON_GPU,
    best_seconds,
    hardware,
    in_fresh_process,
    peak_bytes,
)
from clipset.cameras import pinhole, rigid
from clipset.errors import InputError
from clipset.support.command import run_command
from clipset.support.devices import fastest_dtype
from clipset.support.weights import read_checkpoint
from clipset.video import iter_frames

TOLERANCE = 1e-4
PARITY_STRIDE = 10  # Far enough apart for the camera to have moved.
TIMED_DTYPE = fastest_dtype(DEVICE) if ON_GPU else torch.float32


class Official:
    """The official model, called as its README shows."""

    def __init__(self, checkpoint: Path) -> None:
        from vggt.models.vggt import VGGT

        warnings.filterwarnings("ignore", category=FutureWarning, module="vggt")
        model = VGGT()
        model.load_state_dict(read_checkpoint(checkpoint), assign=True)
        self.model = model.eval().to(DEVICE)

    def prepare(self, frames: Frames) -> torch.Tensor:
        from vggt.utils.load_fn import load_and_preprocess_images

        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{index}.png" for index in range(len(frames))]
            for path, frame in zip(paths, frames, strict=True):
                Image.fromarray(frame).save(path, compress_level=0)
            is_portrait = frames.shape[1] > frames.shape[2]
            return load_and_preprocess_images(paths, mode="pad" if is_portrait else "crop")

    def predict(self, images: torch.Tensor, dtype: torch.dtype) -> dict[str, torch.Tensor]:
        with torch.no_grad(), torch.autocast(DEVICE.type, dtype, enabled=dtype != torch.float32):
            return self.model(images.to(DEVICE))

    def geometry(self, frames: Frames) -> Geometry:
        """In float32 and in our conventions, without the padding."""
        from vggt.utils.pose_enc import pose_encoding_to_extri_intri

        images = self.prepare(frames)
        output = self.predict(images, torch.float32)
        height, padded_width = images.shape[-2:]
        aspect = frames.shape[2] / frames.shape[1]
        width = round(height * aspect / 14) * 14 if aspect < 1 else padded_width
        left = (padded_width - width) // 2
        cameras = pose_encoding_to_extri_intri(output["pose_enc"], (height, padded_width))
        poses, pixels, depth, confidence = (
            tensor[0].cpu().numpy() for tensor in (*cameras, output["depth"], output["depth_conf"])
        )
        fx, fy, cx, cy = pixels[:, (0, 1, 0, 1), (0, 1, 2, 2)].T
        return Geometry(
            rigid(poses[..., :3], poses[..., 3]),
            pinhole(fx / width, fy / height, (cx - left) / width, cy / height),
            depth[..., left : left + width, 0],
            confidence[..., left : left + width],
        )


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
        backend = ours.load(checkpoint, _name(dtype))
        for clip, official in zip(clips, expected, strict=True):
            differences = _largest_differences(backend(clip), official)
            cells = " | ".join(f"{difference:.1e}" for difference in differences)
            print(f"| {_describe(clip)} | {_name(dtype)} | {cells} |", flush=True)
            worst += differences if dtype == torch.float32 else []
    if not np.max(worst) <= TOLERANCE:
        sys.exit(f"float32 differs by {np.max(worst):.1e}, more than {TOLERANCE}")


def _largest_differences(found: Geometry, expected: Geometry) -> list[float]:
    """Of a matrix entry; over the largest translation; and relative, for the other three."""
    poses = np.abs(found.camera_from_world - expected.camera_from_world)
    diagonal = (slice(None), (0, 1), (0, 1))
    return [
        poses[:, :3, :3].max(),
        poses[:, :3, 3].max() / np.abs(expected.camera_from_world[:, :3, 3]).max(),
        np.abs(found.intrinsics[diagonal] / expected.intrinsics[diagonal] - 1).max(),
        np.abs(found.depth / expected.depth - 1).max(),
        np.abs(found.confidence / expected.confidence - 1).max(),
    ]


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
        name: in_fresh_process(_measure, name, checkpoint, clip) for name in ("official", "ours")
    }
    print(f"{_describe(clip)}, {_name(TIMED_DTYPE)}, {hardware()}\n")
    print_header("", "Seconds", "Frames/s", "Speed", "Peak memory")
    for name, (seconds, peak) in results.items():
        print(
            f"| {name} | {seconds:.2f} | {frames / seconds:.3g} "
            f"| {results['official'][0] / seconds:.2f}x | {peak / 1e9:.1f} GB |"
        )
    operations, limit = _count_operations(ours.prepare(clip).frames.shape), _matrix_product_rate()
    share = operations / results["ours"][0] / limit
    print(
        f"\nOurs does {operations / 1e12:.1f} TFLOP, at {share:.0%} of the "
        f"{limit / 1e12:.3g} TFLOP/s that one large matrix product reaches."
    )


def _measure(name: str, checkpoint: Path, clip: Frames) -> tuple[float, int]:
    """Seconds from resized frames on the host, and peak bytes with the weights."""
    warm_up = clip if ON_GPU else clip[:1]  # On a CPU it only has to page the weights in.
    if name == "ours":
        backend, prepared = ours.load(checkpoint, _name(TIMED_DTYPE)), ours.prepare(clip)
        backend(warm_up)
        seconds = best_seconds(lambda: backend(prepared), 3 if ON_GPU else 1)
    else:
        official = Official(checkpoint)
        images = official.prepare(clip)
        official.predict(images[: len(warm_up)], TIMED_DTYPE)
        seconds = best_seconds(lambda: official.predict(images, TIMED_DTYPE), 3 if ON_GPU else 1)
    return seconds, peak_bytes()


def _count_operations(shape: tuple[int, ...]) -> int:
    """Multiplications and additions in VGGT-1B's matrix products, attention and convolutions."""
    with FlopCounterMode(display=False) as counter:
        empty_network(Sizes())(torch.empty(shape, dtype=torch.uint8, device="meta"))
    return counter.get_total_flops()


def _matrix_product_rate() -> float:
    side = 8192 if ON_GPU else 4096
    matrix = torch.randn(side, side, device=DEVICE, dtype=TIMED_DTYPE)
    return 2 * side**3 / best_seconds(lambda: matrix @ matrix, repeats=5)


def _find_both(weights: str, upstream: Path | None) -> Path:
    """Make the official package importable, here and in child processes; give the checkpoint."""
    if upstream is not None:
        sys.path.insert(0, str(upstream.resolve()))
    if importlib.util.find_spec("vggt") is None:
        raise InputError("the official vggt package is not installed; give --upstream CHECKOUT")
    return find_checkpoint(weights)


def _read_frames(video: Path, count: int, stride: int) -> Frames:
    frames = [frame for _, frame in islice(iter_frames(video), 0, count * stride, stride)]
    if len(frames) < count:
        raise InputError(f"{video}: too short for {count} frames, {stride} apart")
    return np.stack(frames)


def _describe(clip: Frames) -> str:
    return f"{len(clip)} of {clip.shape[2]}x{clip.shape[1]}"


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


if __name__ == "__main__":
    run_command({"parity": parity, "speed": speed})
