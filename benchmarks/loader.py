"""Training samples from shards beside the usual loader, and what the stored video costs.

python -m benchmarks.loader CLIPS_FOLDER [--output DATASET] [--samples 30]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pyarrow as pa
import torch
from torchvision.transforms.v2.functional import InterpolationMode, resized_crop

import annotate
import clipset
import fdcomp
from benchmarks.large_dataset import replace_index, write_large_dataset
from benchmarks.local_s3 import local_s3, upload
from benchmarks.markdown import print_header, print_row
from clipset.formats.reading import Source, find_sources
from clipset.samples import Sampling, Window, load_sample
from clipset.samples.windows import draw_window
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.index import INDEX, read_index
from clipset.store.storage import ObjectPath
from clipset.support.command import run_command
from clipset.video import iter_frames
from clipset.video.media import Video

LARGE_CLIPS, LARGE_SHARDS = 80_000, 4000
MAPS = ("depth", "confidence")
_OPEN = (
    "import sys, time; start = time.perf_counter(); import clipset; "
    "clipset.open(sys.argv[1])[0]; print(time.perf_counter() - start)"
)


def main(clips: Path, /, output: Path | None = None, samples: int = 30) -> None:
    """Time both loaders on the same windows, by turns, in CPU seconds.

    Args:
        clips: A folder of pose files, each with a video that has one frame a pose.
        output: Where they are annotated, under their reference cameras. A rerun finds it done.
        samples: How many windows of each clip.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output = output or scratch / "output"
        with redirect_stdout(sys.stderr):
            annotate.run(clips, output, annotate.Settings(captioner="none", poses="reference"))
        annotated = clipset.open(output)
        sources = [
            source
            for source in find_sources(clips)
            if isinstance(source.media, Video) and source.media.is_cut and source.id in annotated
        ]
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        compare_loaders(annotated, sources, samples, scratch)
        compare_videos(annotated, sources)
        open_large(scratch / "large")
        if shutil.which("weed"):
            compare_storage(output, [source.id for source in sources], samples, scratch)
        else:
            print("\nS3 was not measured: SeaweedFS's weed is not on PATH.")


def compare_loaders(clips: ClipSet, sources: list[Source], samples: int, scratch: Path) -> None:
    print()
    print_header(
        "Clip", "Frames", "Samples/s", "decord", "Ratio", "With depth", "decord, TRVL", "Ratio"
    )
    for source in sources:
        clip, rng, cells = clips[source.id], np.random.default_rng(0), []
        if len(clip) < Sampling().min_frames:
            continue
        trvl_files = [scratch / f"{name}.dep" for name in MAPS]
        for name, file in zip(MAPS, trvl_files, strict=True):
            fdcomp.save(getattr(clip, name)().astype(np.float16), file, "trvl")
        for depth in (False, True):
            sampling = Sampling(depth=depth)
            ours = partial(_shard_sample, clips, source.id, sampling)
            usual = partial(_usual_sample, source, trvl_files if depth else [], sampling.size)
            windows = [draw_window(len(clip), sampling, rng) for _ in range(samples + 1)]
            seconds = [[_cpu_seconds(load, each) for load in (ours, usual)] for each in windows]
            own_rate, usual_rate = 1 / np.mean(seconds[1:], axis=0)  # The first warms both up.
            cells += [f"{own_rate:.1f}", f"{usual_rate:.1f}", f"{own_rate / usual_rate:.1f}x"]
        print_row(clip.id, len(clip), *cells)


def compare_storage(dataset: Path, ids: list[str], samples: int, scratch: Path) -> None:
    """By the clock, since the server's time counts too. It is on this machine."""
    print()
    print_header("Clip", "Depth", "Samples/s, disk", "S3", "Requests", "MB fetched", "Of the row's")
    (scratch / "server").mkdir()
    with local_s3(scratch / "server") as server:
        upload(dataset, server.bucket)
        local, remote = clipset.open(dataset), clipset.open(server.bucket)
        ids = [clip_id for clip_id in ids if len(local[clip_id]) >= Sampling().min_frames]
        for clip_id, depth in product(ids, (False, True)):
            sampling, rng = Sampling(depth=depth), np.random.default_rng(0)
            windows = [draw_window(len(local[clip_id]), sampling, rng) for _ in range(samples)]
            spy = {"autospec": True, "side_effect": ObjectPath.read_ranges}
            with patch.object(ObjectPath, "read_ranges", **spy) as reads:
                rates = [_rate(clips, clip_id, sampling, windows) for clips in (local, remote)]
            sizes = [end - start for read in reads.call_args_list for start, end in read.args[1]]
            row_bytes = local.table["bytes"][local.ids.index(clip_id)].as_py()
            print(
                f"| {clip_id} | {'yes' if depth else 'no'} | {rates[0]:.1f} | {rates[1]:.1f} "
                f"| {len(sizes) / samples:.1f} | {sum(sizes) / samples / 1e6:.1f} "
                f"| {row_bytes / 1e6:.1f} |",
                flush=True,
            )


def compare_videos(clips: ClipSet, sources: list[Source]) -> None:
    print()
    print_header("Clip", "Size", "Source kB a frame", "Stored", "PSNR", "Worst frame")
    for source in sources:
        clip, video = clips[source.id], source.files()[-1]
        originals = (image for _, image in iter_frames(video, max(clip.height, clip.width)))
        psnr = [cv2.PSNR(*pair) for pair in zip(clip.frames(), originals, strict=True)]
        before, after = np.array([video.stat().st_size, len(clip.blob("video"))]) / len(clip) / 1e3
        print(
            f"| {clip.id} | {clip.width}x{clip.height} | {before:.1f} | {after:.1f} "
            f"| {np.mean(psnr):.1f} dB | {min(psnr):.1f} dB |"
        )


def open_large(folder: Path) -> None:
    """The shards are links to one, and the index spreads the clips over them."""
    write_large_dataset(folder, LARGE_CLIPS, frames=16, height=64, width=64)
    dataset = DatasetFolder(folder)
    index, (real,) = read_index(dataset), dataset.shard_names()
    names = [real, *(f"{number:07d}-link.parquet" for number in range(1, LARGE_SHARDS))]
    for name in names[1:]:
        os.link(dataset.shards / real, dataset.shards / name)
    shards = pa.array(names).take(np.arange(LARGE_CLIPS) * LARGE_SHARDS // LARGE_CLIPS)
    shuffled = index.take(positions := np.random.default_rng(0).permutation(LARGE_CLIPS))
    replace_index(dataset, shuffled.set_column(INDEX.get_field_index("shard"), "shard", shards))

    opening = float(subprocess.check_output([sys.executable, "-c", _OPEN, folder]))
    clips = clipset.open(folder)
    reading = [_cpu_seconds(lambda n: clips[int(n)].camera_from_world, n) for n in positions[:2000]]
    print()
    print_header("Clips", "Shards", "Import and open", "A random clip's cameras")
    print(
        f"| {len(clips):,} | {len(names):,} | {opening:.2f} s | {np.mean(reading) * 1e3:.2f} ms |"
    )


def _shard_sample(clips: ClipSet, clip_id: str, sampling: Sampling, window: Window) -> object:
    return load_sample(clips[clip_id], window, sampling)


def _rate(clips: ClipSet, clip_id: str, sampling: Sampling, windows: list[Window]) -> float:
    start = time.perf_counter()
    for window in windows:
        _shard_sample(clips, clip_id, sampling, window)
    return len(windows) / (time.perf_counter() - start)


def _usual_sample(
    source: Source, trvl_files: list[Path], size: tuple[int, int], window: Window
) -> object:
    """At its best: one pass in frame order, a crop before a resize in bytes, no unused depth."""
    import decord  # After torch, or either may crash.

    pose_file, video = source.files()
    numbers, order = np.unique([*window.target, *window.context], return_inverse=True)
    rows = np.loadtxt(pose_file, skiprows=1)[numbers]
    frames = decord.VideoReader(str(video), num_threads=1).get_batch(numbers).asnumpy()
    images = torch.from_numpy(frames).permute(0, 3, 1, 2)
    tensors = [torch.from_numpy(rows), _square(images, size, InterpolationMode.BILINEAR)]
    for file in trvl_files:
        maps = torch.from_numpy(fdcomp.load(file, frames=numbers)).float()
        tensors.append(_square(maps, size, InterpolationMode.NEAREST_EXACT))
    return [tensor[order] for tensor in tensors]


def _square(images: torch.Tensor, size: tuple[int, int], mode: InterpolationMode) -> torch.Tensor:
    height, width = images.shape[-2:]
    side = min(height, width)
    return resized_crop(images, (height - side) // 2, (width - side) // 2, side, side, size, mode)


def _cpu_seconds(work: Callable[..., object], argument: object) -> float:
    start = time.process_time()
    work(argument)
    return time.process_time() - start


if __name__ == "__main__":
    run_command(main)
