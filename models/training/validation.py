"""The loss on held-out clips, and a preview of some. Their windows and noise never change."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from einops import rearrange
from jaxtyping import UInt8
from lightning.fabric import Fabric
from rich.progress import track

from clipset.samples import Draw, TrainingSamples
from clipset.support.names import seeded_hash
from models.batch import Batch
from models.interface import GenerativeModel
from models.training.batches import load_batch
from models.training.placement import Placement

PREVIEW_VIDEOS = 2


def fixed_draws(samples: TrainingSamples, count: int) -> list[Draw]:
    """A window of each clip in turn, which depends on the clip's id and not on the run's seed."""
    ids = [clip.id for clip in samples.clips()]
    order = sorted(range(len(ids)), key=lambda position: seeded_hash(0, ids[position]))
    turns = (divmod(number, len(ids)) for number in range(count))
    return [Draw(order[place], seeded_hash(turn + 1, ids[order[place]])) for turn, place in turns]


class Validation:
    """Each window has a pass and a generator of its own, so no figure depends on the devices."""

    def __init__(
        self,
        fabric: Fabric,
        model: GenerativeModel,
        placement: Placement,
        samples: TrainingSamples,
        windows: int,
        encode: Callable[[Batch], Batch],
    ) -> None:
        """`encode` does once whatever need not be done again at every validation."""
        self._fabric, self._model, self._placement = fabric, model, placement
        self._draws = fixed_draws(samples, windows)
        own = range(fabric.global_rank, windows, fabric.world_size) or [0]
        # Now, so that a clip that cannot be read ends the run before it has cost anything.
        self._batches = {
            number: encode(load_batch(samples, [self._draws[number]], model.settings))
            for number in track(own, "Preparing validation", disable=not fabric.is_global_zero)
        }

    @torch.no_grad()
    def loss(self) -> float:
        """Every process calls this, and gets the mean over all windows."""
        fabric, count = self._fabric, len(self._draws)
        losses = torch.zeros(count, device=fabric.device)
        with self._model.evaluating():
            for first in range(0, count, fabric.world_size):
                if (number := first + fabric.global_rank) < count:
                    losses[number] = self._loss_of(number)
                elif self._placement.is_sharded:  # The others need this process's weights.
                    self._loss_of(min(self._batches))
        return float(np.mean(fabric.strategy.all_reduce(losses, reduce_op="sum").tolist()))

    def _loss_of(self, number: int) -> torch.Tensor:
        generator = torch.Generator().manual_seed(self._draws[number].seed)
        return self._placement.run(partial(self._model.loss, self._batches[number], generator))


class Preview:
    def __init__(
        self, model: GenerativeModel, placement: Placement, samples: TrainingSamples
    ) -> None:
        self._model, self._placement = model, placement
        self._batch = load_batch(samples, fixed_draws(samples, PREVIEW_VIDEOS), model.settings)

    @torch.no_grad()
    def frames(self) -> UInt8[np.ndarray, "frame height width 3"]:
        """The videos side by side, generated above and real below."""
        assert self._batch.video.frames is not None
        sample = partial(self._model.sample, self._batch, torch.Generator().manual_seed(0))
        rows = [self._placement.run(sample).cpu(), self._batch.video.frames]
        return rearrange(rows, "row video frame h w c -> frame (row h) (video w) c").numpy()
