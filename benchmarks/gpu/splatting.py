"""The 3D caches on the device, Gaussians through gsplat: beside the CPU, and beside the truth."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from benchmarks.gpu.checks import Check, Options, within
from benchmarks.gpu.probing import relative_error, timed
from benchmarks.measuring import DEVICE, ON_GPU
from clipset.room import Tour, render_tour
from models import cache3d
from models.cache3d.camera import checked_cameras
from models.cache3d.gaussians import MAX_DEGREE
from models.cache3d.lifting import BLUR, lift
from models.cache3d.splatting import splat
from models.cache3d.splatting.gsplat_build import has_gsplat
from models.cache3d.splatting.on_cpu import splat_on_cpu

VIEW_STRIDE = 4
# A pixel on an edge may tip either way on another device. The truth has finer texture than a cache.
DEVICE_TOLERANCE, TRUTH_TOLERANCE = 0.02, 0.15


def checks(options: Options) -> Iterator[Check]:
    count, size = (5, 64) if options.is_miniature else (16, 256)
    tour = render_tour(0, count, size, size, fps=10)
    for representation in ("points", "tsdf", "gaussians"):
        if representation == "tsdf" and ON_GPU:  # It is the first to be drawn with Gaussians.
            is_ready, seconds, _ = timed(has_gsplat, repeats=1)
            yield Check("Waiting for gsplat", is_ready, "in use" if is_ready else "fails", seconds)
        (frames, masks), *cost = timed(partial(_render, representation, tour, DEVICE))
        frames, masks = frames.cpu(), masks.cpu()
        error = relative_error(frames[masks], torch.from_numpy(tour.frames)[masks] / 255)
        yield within(f"{representation} against the truth", error, TRUTH_TOLERANCE, *cost)
        if ON_GPU:
            error = relative_error(frames, _render(representation, tour, torch.device("cpu"))[0])
            yield within(f"{representation} against the CPU", error, DEVICE_TOLERANCE)
    yield _check_harmonics(tour)


def _views(tour: Tour, device: torch.device) -> cache3d.Views:
    arrays = tour.frames, tour.camera_from_world, tour.intrinsics, tour.depth
    return cache3d.Views(*(torch.tensor(each[::VIEW_STRIDE], device=device) for each in arrays))


def _render(
    representation: cache3d.Representation, tour: Tour, device: torch.device
) -> cache3d.Rendering:
    cache = cache3d.create_cache(representation)
    cache.update(_views(tour, device))
    path = torch.tensor(tour.camera_from_world), torch.tensor(tour.intrinsics)
    return cache.render(*path, *tour.frames.shape[1:3])


def _check_harmonics(tour: Tour) -> Check:
    """Colours that change with the direction, as MVSplat's do; and depth and opacity."""
    view = _views(tour, DEVICE).separate()[0]
    matte = lift(view, view.depth)
    torch.manual_seed(0)
    harmonics = 0.3 * torch.randn(len(matte), 3, (MAX_DEGREE + 1) ** 2, device=DEVICE)
    scene = replace(matte, harmonics=harmonics)
    path = torch.tensor(tour.camera_from_world), torch.tensor(tour.intrinsics)
    cameras = checked_cameras(*path, *tour.frames.shape[1:3])
    found, *cost = timed(lambda: splat(scene, cameras, BLUR))
    errors = torch.tensor(list(map(relative_error, found, splat_on_cpu(scene, cameras, BLUR))))
    return within("Harmonics against the CPU", float(errors.max()), DEVICE_TOLERANCE, *cost)
