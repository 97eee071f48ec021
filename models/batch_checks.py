"""Refusing a batch that does not fit a model, before it fails deep inside a network."""

import torch
from torch import Tensor

from clipset.errors import InputError
from models.batch import Batch, Views
from models.interface import FamilySettings


def check_batch(batch: Batch, settings: FamilySettings, *, reference_only: bool) -> None:
    """With `reference_only`, the video may lack all its images but the first."""
    videos = len(batch)
    if settings.needs.training_frames is None:
        _expect("video cameras", batch.video.cameras.shape, (videos, settings.frame_count))
    _expect("frame_stride", batch.frame_stride.shape, (videos,))
    if batch.captions is not None:
        _expect("captions", (len(batch.captions),), (videos,))
    if batch.median_depth is not None:
        _expect("median_depth", batch.median_depth.shape, (videos,))
    _check_images("video", batch.video.first() if reference_only else batch.video, settings)
    if batch.context and settings.needs.context:
        _expect("context cameras", batch.context.cameras.shape[:1], (videos,))
        _check_images("context", batch.context, settings)


def _check_images(name: str, views: Views, settings: FamilySettings) -> None:
    (videos, count), size = views.cameras.shape, settings.frame_size
    latent_shape = settings.needs.latent_shape
    has_latents = views.latents is not None and latent_shape is not None

    def expect_images(kind: str, images: Tensor, *channels: int, may_be_one: bool) -> None:
        is_reference = may_be_one and name == "video" and images.shape[1:2] == (1,)
        shape = videos, 1 if is_reference else count, size, size, *channels
        _expect(f"{name} {kind}", images.shape, shape)

    if views.frames is not None:
        expect_images("frames", views.frames, 3, may_be_one=has_latents)
        if views.frames.dtype != torch.uint8:
            raise InputError(f"{name} frames: expected uint8, not {views.frames.dtype}")
    elif settings.needs.frames:
        raise InputError(f"{name}: has no frames")
    elif views.latents is None:
        raise InputError(f"{name}: has no frames and no latents")
    if views.depth is not None:
        expect_images("depth", views.depth, may_be_one=True)
    elif settings.needs.depth:
        raise InputError(f"{name}: has no depth, which this model lifts; use Sampling(depth=True)")
    if views.latents is not None and latent_shape:
        _expect(f"{name} latents", views.latents.shape, (videos, count, *latent_shape))


def _expect(name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if tuple(shape) != expected:
        raise InputError(f"{name}: expected the shape {expected}, not {tuple(shape)}")
