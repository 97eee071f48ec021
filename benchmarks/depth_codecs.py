"""fdcomp beside FFV1, JPEG XL, H.265 and the original FDCOMP, as Markdown tables.

python -m benchmarks.depth_codecs DEPTH_FOLDER [--output DATASET] [--original CHECKOUT]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import _fdcomp
import numpy as np

import clipset
import fdcomp
from benchmarks import depth_peers as peers
from benchmarks.markdown import print_header, print_row
from clipset.errors import InputError
from clipset.support.command import run_command

BOUND = 0.004
HOLE_SHARE = 0.1
RAW_GB = 22_200  # RealEstate10K's depth in float16, as the published pipeline made it.
Videos = dict[str, np.ndarray]
Rows = Iterator[list[str]]


@dataclass
class Result:
    bytes: int = 0
    pixels: int = 0
    encode_seconds: float = np.inf
    decode_seconds: float = np.inf
    decoded: Any = None

    @property
    def bits(self) -> str:
        return f"{8 * self.bytes / self.pixels:.3f}"


def timed(
    call: Callable[[], Any], clock: Callable[[], float] = time.process_time
) -> tuple[Any, float]:
    start = clock()
    return call(), clock() - start


def race(repeats: int, *entries: tuple[peers.Codec, np.ndarray]) -> list[Result]:
    """Each codec's best CPU times. They take turns, so that the machine's moods hit all alike."""
    results = [Result(pixels=video.size) for _, video in entries]
    for _ in range(repeats):
        for (codec, video), result in zip(entries, results, strict=True):
            coded, encode_seconds = timed(partial(codec.encode, video))
            result.decoded, decode_seconds = timed(partial(codec.decode, coded))
            result.bytes = codec.size(coded)
            result.encode_seconds = min(result.encode_seconds, encode_seconds)
            result.decode_seconds = min(result.decode_seconds, decode_seconds)
    return results


def speeds(ours: Result, peer: Result) -> list[str]:
    pairs = (ours.decode_seconds, peer.decode_seconds), (ours.encode_seconds, peer.encode_seconds)
    return [f"{ours.pixels / own / 1e6:.0f} ({other / own:.1f}x)" for own, other in pairs]


def worst_error(decoded: np.ndarray, depth: np.ndarray) -> float:
    known = depth != 0
    return np.abs(decoded[known].astype(np.float64) / depth[known] - 1).max()


def sixteen_bit(depth: np.ndarray) -> np.ndarray:
    return depth.astype(np.float16) if depth.dtype == np.float32 else depth


def bounded_rows(videos: Videos, repeats: int) -> Rows:
    for name, depth in videos.items():
        levels = peers.log_levels(depth, BOUND)
        ours, ffv1 = race(repeats, (peers.fdc(BOUND), depth), (peers.ffv1(), levels))
        assert worst_error(ours.decoded, depth) <= BOUND and np.array_equal(ffv1.decoded, levels)
        yield [name, ours.bits, ffv1.bits, f"{ours.bytes / ffv1.bytes:.2f}x", *speeds(ours, ffv1)]


def exact_rows(videos: Videos, repeats: int) -> Rows:
    for name, video in videos.items():
        depth = sixteen_bit(video)
        words = depth.view(np.uint16)
        ours, ffv1 = race(repeats, (peers.fdc(), depth), (peers.ffv1(), words))
        (jpeg_xl,) = race(1, (peers.jpeg_xl(), words))
        assert ours.decoded.tobytes() == ffv1.decoded.tobytes() == depth.tobytes()
        share = ours.bytes / min(ffv1.bytes, jpeg_xl.bytes)
        yield [name, ours.bits, ffv1.bits, jpeg_xl.bits, f"{share:.2f}x", *speeds(ours, ffv1)]


def trvl_rows(videos: Videos, repeats: int, checkout: Path, folder: Path) -> Rows:
    codecs = [
        peers.trvl(fdcomp, folder / "ours.dep"),
        peers.trvl(peers.import_original(checkout), folder / "original.dep"),
    ]
    for name, video in videos.items():
        depth = sixteen_bit(video)
        depth = depth.view(np.int16) if depth.dtype == np.uint16 else depth  # all it can take
        ours, original = race(min(repeats, 3), *((codec, depth) for codec in codecs))
        same = (folder / "ours.dep").read_bytes() == (folder / "original.dep").read_bytes()
        yield [name, ours.bits, "yes" if same else "no", *speeds(ours, original)]


def storage_rows(video: np.ndarray, repeats: int, folder: Path) -> Rows:
    depth = video.astype(np.float16)
    codecs = {
        "Raw float16": peers.raw(),
        "H.265, 8 bits": peers.h265(),
        "TRVL": peers.trvl(fdcomp, folder / "ours.dep"),
        "fdc, exact": peers.fdc(),
        f"fdc, {BOUND:.1%}": peers.fdc(BOUND),
    }
    for name, codec in codecs.items():
        (result,) = race(min(repeats, 2), (codec, depth))
        yield [
            name,
            f"{RAW_GB * result.bytes / depth.nbytes:,.0f}",
            f"{np.mean((result.decoded.astype(np.float64) - depth) ** 2):.2g}",
            f"{worst_error(result.decoded, depth):.2%}",
            f"{result.decode_seconds * 1e3:.1f}",
            f"{result.encode_seconds * 1e3:.1f}",
        ]


def interface_rows(depth: np.ndarray, repeats: int, folder: Path) -> Rows:
    def best(call: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> float:
        return min(timed(call, clock)[1] for _ in range(3 * repeats))

    def dumps(video: np.ndarray, threads: int = 1) -> bytes:
        return fdcomp.dumps(video, max_rel_error=BOUND, threads=threads)

    blob = dumps(depth)
    calls: dict[str, Callable[[int], Any]] = {
        "Decode": lambda threads: fdcomp.loads(blob, threads=threads),
        "Encode": lambda threads: dumps(depth, threads),
    }
    for name, call in calls.items():
        one, two = (best(partial(call, threads), time.perf_counter) for threads in (1, 2))
        yield [f"{name} on two threads, against one", f"{one / two:.2f}x the speed"]

    long = depth[np.arange(128) % len(depth)]
    (folder / "long.dep").write_bytes(dumps(long))
    (folder / "short.dep").write_bytes(dumps(long[::8]))
    strided = best(lambda: fdcomp.load(folder / "long.dep", frames=range(0, 128, 8)))
    whole = best(lambda: fdcomp.load(folder / "short.dep"))
    yield ["16 frames at stride 8, against a file of those 16", f"{strided / whole:.2f}x the time"]
    yield ["`info` of 128 frames", f"{best(lambda: fdcomp.info(folder / 'long.dep')) * 1e6:.0f} µs"]

    small = dumps(depth[0, :64, :64])
    seconds = best(lambda: fdcomp.loads(small)), best(lambda: dumps(depth[0, :64, :64]))
    yield ["Decode and encode one 64x64 frame", " and ".join(f"{s * 1e6:.0f} µs" for s in seconds)]

    script = (
        "import numpy, time; t = time.process_time(); import fdcomp; print(time.process_time() - t)"
    )
    imports = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3)]
    yield ["`import fdcomp`, after numpy", f"{min(imports) * 1e3:.0f} ms"]


def read_videos(folder: Path, output: Path | None, frames: int) -> Videos:
    videos = {path.stem: np.load(path)["depth"][:frames] for path in sorted(folder.glob("*.npz"))}
    if not videos:
        raise InputError(f"{folder} holds no .npz file")
    name, depth = next(iter(videos.items()))
    kept = np.random.default_rng(0).random(depth.shape) >= HOLE_SHARE
    videos[f"{name}, {HOLE_SHARE:.0%} scattered holes"] = depth * kept
    for clip in clipset.open(output) if output else ():
        wanted = range(min(frames, len(clip.timestamps_us)))
        if (depth := clip.depth(wanted)).any():
            videos[f"{clip.id}, depth"] = depth
            videos[f"{clip.id}, confidence"] = clip.confidence(wanted)
    return videos


def print_table(title: str, columns: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{title}\n")
    print_header(*columns)
    for row in rows:
        print_row(*row)


def main(
    depth_folder: Path,
    /,
    output: Path | None = None,
    original: Path | None = None,
    frames: int = 30,
    repeats: int = 5,
) -> None:
    """Compare sizes and speeds. Sizes are bits a pixel; speeds are Mpixel/s (times the peer's).

    Args:
        depth_folder: Holds .npz files, each with a (frames, height, width) array named "depth".
        output: A dataset from `c2v annotate --depth-error 0`. Adds its depth and confidence.
        original: A built checkout of fast-depth-compression. Adds the table for TRVL.
        frames: How many frames of each video to use.
        repeats: Times are the best of this many.
    """
    videos = read_videos(depth_folder, output, frames)
    # The last depth is the pipeline's own, if there is any.
    name = next((name for name in reversed(videos) if name.endswith(", depth")), next(iter(videos)))
    speed = ["Decode", "Encode"]
    print(f"fdcomp runs its {_fdcomp.KERNELS} kernels.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        columns = ["Video", "fdc", "Log + FFV1", "Size", *speed]
        print_table(f"Within {BOUND:.1%}", columns, bounded_rows(videos, repeats))
        columns = ["Video", "fdc", "FFV1", "JPEG XL", "Size", *speed]
        print_table("Exact, 16 bits", columns, exact_rows(videos, repeats))
        if original:
            columns = ["Video", "TRVL", "Same bytes", *speed]
            print_table("TRVL", columns, trvl_rows(videos, repeats, original, folder))
        columns = ["Method", "GB for 22.2 TB", "MSE", "Worst error", "Load, ms", "Save, ms"]
        print_table(
            f"All of RealEstate10K: {name}", columns, storage_rows(videos[name], repeats, folder)
        )
        print_table(
            f"Interfaces: {name}",
            ["Measure", "Result"],
            interface_rows(videos[name], repeats, folder),
        )


if __name__ == "__main__":
    run_command(main)
