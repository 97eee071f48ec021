"""Parameters, memory and latency of a generation, beside upstream's.

    python -m benchmarks.generation [--upstream CAMC2V_CHECKOUT [--upstream-packages FOLDER]]

The weights are random, which changes none of the three. Without a GPU, use `--preset miniature`.
"""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import measuring, upstream_diffusion
from benchmarks.markdown import print_header, print_row
from benchmarks.measuring import DEVICE, HALF_ON_GPU, ON_GPU
from clipset.room import render_tour
from clipset.support.command import run_command
from models.batch import Batch, Cameras, Views
from models.building import build_model
from models.presets import model_settings
from models.published import PUBLISHED
from models.settings import ModelSettings

CONTEXT_VIEWS = 4
STRIDE = 8


def main(
    models: tuple[str, ...] = (*PUBLISHED, "explicit"),
    preset: str = "thesis",
    steps: int = 25,
    frame_size: int | None = None,
    frame_count: int | None = None,
    repeats: int = 3,
    upstream: Path | None = None,
    upstream_packages: Path | None = None,
) -> None:
    """Generate one video with guidance, from pixels to pixels; the best of `repeats` counts."""
    print(f"{preset}, {steps} steps, {HALF_ON_GPU}, {measuring.hardware()}\n")
    print_header("Model", "Trained", "Total", "Ours", "Upstream", "Speed")
    for name in models:
        settings = model_settings(name, preset)
        settings = replace(
            settings,
            frame_size=frame_size or settings.frame_size,
            frame_count=frame_count or settings.frame_count,
            sampling=replace(settings.sampling, steps=steps),
        )
        costs = [measuring.in_fresh_process(_measure_ours, settings, repeats)]
        if upstream and name in upstream_diffusion.UPSTREAM_MODELS:
            arguments = name, settings, repeats, upstream, upstream_packages
            costs.append(measuring.in_fresh_process(_measure_upstream, *arguments))
        cells = [f"{seconds:.3g} s, {peak / 2**30:.2f} GiB" for seconds, peak in costs]
        cells += [f"{costs[1][0] / costs[0][0]:.2f}x"] if len(costs) == 2 else ["", ""]
        print_row(name, _count_parameters(settings), *cells)


def _count_parameters(settings: ModelSettings) -> str:
    with torch.device("meta"):
        parts = build_model(settings).parts()
    millions = {name: sum(map(torch.numel, x.parameters())) / 1e6 for name, x in parts.items()}
    trained = ", ".join(f"{name} {millions[name]:.1f} M" for name in settings.trained_parts)
    return f"{trained} | {sum(millions.values()):.1f} M"


def room_batch(settings: ModelSettings, videos: int = 1) -> Batch:
    """So many copies of one walk through a room, with context views and depth."""
    count, size = settings.frame_count, settings.frame_size
    tour = render_tour(0, count + CONTEXT_VIEWS, size, size, fps=30 / STRIDE)
    frames, depth, poses, intrinsics = (
        np.stack([each] * videos)
        for each in (tour.frames, tour.depth, tour.camera_from_world, tour.intrinsics)
    )
    video, context = (
        Views(
            Cameras(poses[:, span], intrinsics[:, span]),
            torch.from_numpy(frames[:, span]),
            depth=torch.from_numpy(depth[:, span]) if settings.needs.depth else None,
        )
        for span in (slice(count), slice(count, None))
    )
    return Batch(video, torch.tensor([STRIDE] * videos), context, ("a furnished room",) * videos)


def _measure_ours(settings: ModelSettings, repeats: int) -> tuple[float, int]:
    model, batch = build_model(settings).to(DEVICE, HALF_ON_GPU), room_batch(settings)
    return _measure(lambda: model.sample(batch, torch.Generator()), repeats)


def _measure_upstream(
    name: str, settings: ModelSettings, repeats: int, checkout: Path, packages: Path | None
) -> tuple[float, int]:
    """In mixed precision on a GPU, as its configuration files ask."""
    upstream_diffusion.import_from(checkout, packages)
    with contextlib.redirect_stdout(sys.stderr):
        config = upstream_diffusion.upstream_config(checkout, name, settings, DEVICE.type)
        model = upstream_diffusion.build(config, DEVICE.type)
    batch = upstream_diffusion.upstream_batch(room_batch(settings), DEVICE.type)
    with torch.autocast("cuda", torch.float16, enabled=ON_GPU):
        return _measure(
            lambda: upstream_diffusion.generate(model, dict(batch), settings.sampling), repeats
        )


def _measure(generate: Callable[[], object], repeats: int) -> tuple[float, int]:
    measuring.reset_peak_bytes()
    return measuring.best_seconds(generate, repeats), measuring.peak_bytes()


if __name__ == "__main__":
    run_command(main)
