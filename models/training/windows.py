"""Training on a fixed set of windows, for a model whose renderings cost far more than its steps."""

from collections.abc import Generator, Sequence
from itertools import count, islice

import numpy as np
import torch
from lightning.fabric import Fabric
from rich.progress import track

from clipset.samples import Stream, TrainingSamples
from models.batch import Batch, Cameras, Renderings, Views
from models.explicit.mending import MendingDiffusion
from models.explicit.stereo import with_depth_from_views
from models.training.batches import SeededBatch, load_batch
from models.training.latents import FrameLatents
from models.training.recipe import Recipe


def encoded_window(batch: Batch, model: MendingDiffusion, store: FrameLatents) -> Batch:
    """Only what the model's loss reads: the latents of the video and of its renderings."""
    assert batch.video.frames is not None
    video = Views(batch.video.cameras, latents=store.encode(batch.video.frames))
    return Batch(video, batch.frame_stride, renderings=model.render(batch, store.encode))


def encoded_windows(
    fabric: Fabric,
    model: MendingDiffusion,
    samples: TrainingSamples,
    store: FrameLatents,
    recipe: Recipe,
) -> list[Batch]:
    """The first windows of the seed's stream, in which the clips take turns."""
    number = recipe.windows or 0
    draws = list(islice(Stream(samples, recipe.seed, rank=0, world_size=1), number))

    def encoded(place: int) -> Batch:
        batch = load_batch(samples, [draws[place]], model.settings)
        # Generating takes either kind of depth, and the two have different faults.
        return encoded_window(with_depth_from_views(batch) if place % 2 else batch, model, store)

    share = range(fabric.global_rank, number, fabric.world_size)
    shown = track(share, "Encoding windows", disable=not fabric.is_global_zero)
    own = {place: encoded(place) for place in shown}
    fabric.barrier()  # The others' latents are in the store by now.
    return [own.get(place) or encoded(place) for place in range(number)]


def deal_windows(
    windows: Sequence[Batch], seed: int, start: int, size: int, rank: int, world_size: int
) -> Generator[SeededBatch, None, None]:
    """Shuffled epochs, cut into batches before they are dealt, as `deal_draws` does."""

    def drawn(place: int) -> Batch:
        epoch, turn = divmod(place, len(windows))
        return windows[np.random.default_rng([seed, 0, epoch]).permutation(len(windows))[turn]]

    for first in count(start + rank * size, world_size * size):
        noise_seed = int(np.random.default_rng([seed, 1, first]).integers(2**62))
        yield _joined([drawn(place) for place in range(first, first + size)]), noise_seed


def _joined(windows: Sequence[Batch]) -> Batch:
    videos, renderings = [x.video for x in windows], [x.renderings for x in windows if x.renderings]
    cameras = Cameras(
        np.concatenate([each.cameras.camera_from_world for each in videos]),
        np.concatenate([each.cameras.intrinsics for each in videos]),
    )
    return Batch(
        Views(cameras, latents=torch.cat([x.latents for x in videos if x.latents is not None])),
        torch.cat([each.frame_stride for each in windows]),
        renderings=Renderings(*map(torch.cat, zip(*renderings, strict=True))),
    )
