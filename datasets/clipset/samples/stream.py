"""The order of training samples, the same whatever the number of ranks and workers."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
from jaxtyping import Int64
from torch import distributed
from torch.utils.data import Sampler

from clipset.errors import InputError
from clipset.samples.dataset import Draw, TrainingSamples

# Among a few clips, whole numbers of samples could not follow the weights.
MIN_WEIGHTED_EPOCH = 1000


class Stream(Sampler[Draw]):
    """Shuffled epochs end to end, dealt to the ranks in turn. Give it to a DataLoader as `sampler`.

    Args:
        seed: The same on every rank.
        start: How many samples all ranks together have trained on: that resumes a run exactly.
        epochs: Where to stop. By default it never does, so no rank runs out before another.
        weights: Each dataset's share of the samples. By default an epoch has each clip once.
        rank, world_size: By default those of `torch.distributed`, once iteration begins.
    """

    def __init__(
        self,
        samples: TrainingSamples,
        seed: int = 0,
        *,
        start: int = 0,
        epochs: int | None = None,
        weights: Sequence[float] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if (rank, world_size) != (None, None) and rank not in range(world_size or 0):
            raise InputError(f"there is no rank {rank} in a world_size of {world_size}")
        if min(seed, start) < 0:
            raise InputError(f"seed ({seed}) and start ({start}) must not be negative")
        self.seed, self.start, self.epochs = seed, start, epochs
        self._rank, self._world_size, self._sizes = rank, world_size, samples.sizes
        self._shares = samples.sizes if weights is None else _shares(weights, samples.sizes)
        self.epoch_size = sum(self._shares)

    def __len__(self) -> int:
        if self.epochs is None:
            raise TypeError("a Stream without epochs has no end")
        rank, world_size = self._place()
        return len(range(self.start + rank, self.epochs * self.epoch_size, world_size))

    def __iter__(self) -> Iterator[Draw]:
        rank, world_size = self._place()
        first = self.start + rank
        for epoch in islice(count(), first // self.epoch_size, self.epochs):
            rng = np.random.default_rng([self.seed, 0, epoch])
            positions = rng.permutation(self._positions(epoch))
            seeds = rng.integers(2**63, size=self.epoch_size)
            ahead = first - epoch * self.epoch_size
            own = slice(ahead if ahead >= 0 else ahead % world_size, None, world_size)
            yield from map(Draw, positions[own].tolist(), seeds[own].tolist())

    def _positions(self, epoch: int) -> Int64[np.ndarray, "sample"]:
        """Each dataset gives its share from its own run of shuffles, so its clips take turns."""
        parts, first = [], 0
        for dataset, (size, share) in enumerate(zip(self._sizes, self._shares, strict=True), 1):
            turn, skipped = divmod(epoch * share, size)
            shuffles = [
                np.random.default_rng([self.seed, dataset, turn + later]).permutation(size)
                for later in range((skipped + share) // size + 1)
            ]
            parts.append(first + np.concatenate(shuffles)[skipped : skipped + share])
            first += size
        return np.concatenate(parts)

    def _place(self) -> tuple[int, int]:
        if self._rank is not None and self._world_size is not None:
            return self._rank, self._world_size
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return 0, 1


def _shares(weights: Sequence[float], sizes: list[int]) -> list[int]:
    """How many samples of an epoch each dataset gives."""
    is_valid = all(0 <= weight < math.inf for weight in weights) and sum(weights) > 0
    if len(weights) != len(sizes) or not is_valid:
        raise InputError(
            f"weights must be {len(sizes)} numbers, none negative and not all 0: {list(weights)}"
        )
    epoch_size = max(sum(sizes), MIN_WEIGHTED_EPOCH)
    return [math.ceil(epoch_size * weight / sum(weights)) for weight in weights]
