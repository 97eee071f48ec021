"""VGGT as annotation loads and runs it: beside its float32 self, and beside the official one."""

import tempfile
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from annotate.geometry import vggt
from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.vggt.checkpoint import empty_network, load_network
from annotate.geometry.vggt.sizes import Sizes
from benchmarks import upstream_vggt
from benchmarks.gpu.checks import Check, Options, within
from benchmarks.gpu.probing import seed, timed
from benchmarks.measuring import DEVICE, ON_GPU
from benchmarks.upstream_vggt import TIMED_DTYPE, dtype_name, largest_differences
from clipset.room import render_tour
from clipset.support.devices import release_memory, without_tensorfloat32

MINIATURE = Sizes(32, 2, 1, 2, 1, pyramid_widths=(8, 8, 16, 16), fusion_width=8, output_width=4)
CHUNK_FRAMES = 100
# Rounding to bfloat16 moves the worst pixel by a few percent; a wrong kernel moves it by all of it.
HALF_TOLERANCE = 0.1


def checks(options: Options) -> Iterator[Check]:
    is_small = options.is_miniature
    few = render_tour(0, 2, 36 if is_small else 360, 640, fps=3).frames
    chunk = few if is_small else np.resize(few, (CHUNK_FRAMES, *few.shape[1:]))
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "model.safetensors")
        _write_seeded(checkpoint, MINIATURE if is_small else Sizes())
        backend, *cost = timed(lambda: vggt.load(checkpoint), repeats=1)
        finding = "compiled" if backend.is_compiled else "not compiled"
        yield Check("Loading", backend.is_compiled == ON_GPU, finding, *cost)

        # Square frames have the most tokens, and placement counts on this estimate.
        square = [] if is_small else [chunk[:, :, : chunk.shape[1]]]
        for frames in (*square, chunk):
            prepared, estimate = vggt.prepare(frames), vggt.gpu_bytes_needed(len(frames))
            found, seconds, peak = timed(lambda prepared=prepared: backend(prepared))
            passed = bool(found.depth.all()) and peak <= estimate
            finding = f"{len(frames) / seconds:.3g} frames/s; {estimate / 2**30:.1f} GiB planned"
            yield Check(_describe(frames), passed, finding, seconds, peak)

        plain = copy(backend)
        plain.network = load_network(checkpoint, DEVICE, torch.float32)
        with without_tensorfloat32():
            exact = plain(few)
        error = np.max(largest_differences(backend(few), exact))
        yield within(f"{dtype_name(backend.dtype)} against plain float32", error, HALF_TOLERANCE)
        del backend, plain
        if options.upstream and not is_small:
            release_memory()
            upstream_vggt.import_from(options.upstream)
            yield from _beside(upstream_vggt.Official(checkpoint), few, exact, chunk, seconds)


def _beside(
    official: upstream_vggt.Official, few: Frames, ours: Geometry, chunk: Frames, our_seconds: float
) -> Iterator[Check]:
    with without_tensorfloat32():
        error = np.max(largest_differences(ours, official.geometry(few)))
    yield within("float32 against upstream", error, upstream_vggt.TOLERANCE)
    images = official.prepare(chunk)
    output, seconds, peak = timed(lambda: official.predict(images, TIMED_DTYPE))
    passed, finding = bool(output["depth"].isfinite().all()), f"ours {seconds / our_seconds:.2f}x"
    yield Check(f"Upstream, {_describe(chunk)}", passed, finding, seconds, peak)


def _write_seeded(path: Path, sizes: Sizes) -> None:
    tensors = empty_network(sizes).to_empty(device=DEVICE).state_dict()
    seed(tensors)
    # Near the identity, with ordinary fields of view, once the head has added up its four guesses.
    tensors["camera_head.pose_branch.fc2.weight"] *= 0.03
    tensors["camera_head.pose_branch.fc2.bias"] = torch.tensor([0, 0, 0, 0, 0, 0, 1, 0.8, 1.2]) / 4
    save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, path)


def _describe(frames: Frames) -> str:
    return f"{len(frames)} frames of {frames.shape[2]}x{frames.shape[1]}"
