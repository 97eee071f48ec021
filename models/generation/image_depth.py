"""Depth for the user's own images, which a model with a 3D cache lifts them by."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float32

import fdcomp
from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from clipset.images import central_window, resize
from models.batch import Batch
from models.explicit.sources import needs_no_depth
from models.explicit.stereo import measure_views, with_given_depth
from models.generation.options import FromImage
from models.interface import FamilySettings

DepthMap = Float32[np.ndarray, "height width"]


def with_depth(
    batches: list[Batch],
    options: FromImage,
    images: Sequence[np.ndarray],
    intrinsics: Sequence[np.ndarray],
    model: FamilySettings,
) -> tuple[list[Batch], str | None]:
    """For several paths from the same views, whose `images` and `intrinsics` are uncropped.

    With the batches comes the word for where their depth is from.
    """
    if not model.needs.depth:
        if options.depth or options.context_depths or options.metric_model:
            raise InputError(
                "--depth, --context-depths, --metric-model: this model reads none; explicit does"
            )
        return batches, None
    files = [options.depth, *(options.context_depths or [None] * len(options.context_images))]
    stays = [needs_no_depth(each.given_views().cameras, each.video.cameras)[0] for each in batches]
    is_optional = np.all(stays, axis=0)
    depth = np.zeros((len(files), model.frame_size, model.frame_size), np.float32)
    estimate = _estimator(options.metric_model) if options.metric_model and not all(files) else None
    for view, file in enumerate(files):
        if file:
            depth[view] = _square(_read_for(images[view], file), images[view], model.frame_size)
        elif estimate:
            found = estimate(images[view], intrinsics[view])
            depth[view] = _square(found, images[view], model.frame_size)
    has_depth = depth.any(axis=(1, 2))
    source = "given" if has_depth.any() else None
    if not (has_depth | is_optional).all():
        depth[~has_depth], source = _measured(batches[0])[~has_depth], source or "views"
    if not (is_served := depth.any(axis=(1, 2)) | is_optional).all():
        raise InputError(_lack_of_depth(options, int(is_served.argmin())))
    if options.move and not options.context_images and depth.any():
        # No pose fixes the unit, and a move is sized for a scene at the typical distance.
        depth *= TYPICAL_MEDIAN_DEPTH / np.median(depth[depth > 0])
    return [with_given_depth(each, torch.from_numpy(depth)[None]) for each in batches], source


def _measured(batch: Batch) -> Float32[np.ndarray, "view height width"]:
    views = batch.given_views()
    assert views.frames is not None
    cameras = views.cameras
    return measure_views(
        views.frames[0].numpy(), cameras.camera_from_world[0], cameras.intrinsics[0]
    )


def _lack_of_depth(options: FromImage, view: int) -> str:
    name = (options.image, *options.context_images)[view]
    return (
        f"{name}: the path leaves this image's place, so the 3D cache needs its depth. "
        f"Give {'--context-depths' if view else '--depth'} or --metric-model, "
        "or --context-images that show the same things from another place, or only turn the "
        "camera, or use a model that needs none, such as explicit-mvsplat or implicit"
    )


def _estimator(name: str) -> Callable[..., DepthMap]:
    from clipset.support.metric_depth import MetricDepth  # transformers is slow to import.

    return MetricDepth(name)


def _read_depth(path: Path) -> DepthMap:
    """0 wherever the file holds no positive, finite number."""
    try:
        stored = np.load(path) if path.suffix.lower() == ".npy" else fdcomp.load(path)
        depth = np.squeeze(stored).astype(np.float32)
    except (ValueError, EOFError, TypeError) as error:
        raise InputError(f"{path}: not a .npy or .dep file of depth: {error}") from error
    if depth.ndim != 2:
        raise InputError(f"{path}: expected one map of (height, width), not {depth.shape}")
    is_known = np.isfinite(depth) & (depth > 0)
    if not is_known.any():
        raise InputError(f"{path}: holds no depth above 0")
    return np.where(is_known, depth, 0)


def _read_for(image: np.ndarray, path: Path) -> DepthMap:
    depth, (height, width, _) = _read_depth(path), image.shape
    if (depth.shape[0] - depth.shape[1]) * (height - width) < 0:
        raise InputError(
            f"{path}: is {depth.shape[1]}x{depth.shape[0]} and its image {width}x{height}, "
            "so one of them is turned"
        )
    return depth


def _square(depth: DepthMap, image: np.ndarray, size: int) -> DepthMap:
    """Cropped as its image is. It covers the same field of view, at any size."""
    height, width, _ = image.shape
    rows, columns, _ = central_window(height, width, size, size)
    whole = resize(depth, height, width, nearest=True)
    return resize(whole[rows, columns], size, size, nearest=True)
