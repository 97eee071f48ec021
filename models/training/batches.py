"""The batches of a run. Each depends on the seed and its place alone, whichever process gets it."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from itertools import count, islice
from typing import Any

from torch.utils.data import default_collate

from clipset.samples import Draw, Stream, TrainingSamples
from clipset.store.clip import Clip
from clipset.support.pools import map_ahead
from models.batch import Batch
from models.conditioning import add_conditioning_images
from models.interface import FamilySettings
from models.training.latents import LatentCache

SeededBatch = tuple[Batch, int]
"""With the seed for its noise and dropout."""


def load_batch(
    samples: TrainingSamples,
    draws: Sequence[Draw],
    model: FamilySettings,
    cache: LatentCache | None = None,
) -> Batch:
    def finish(sample: Any, clip: Clip) -> None:
        add_conditioning_images(sample, clip, model)
        if cache:
            latents = cache.read(clip)
            for views in (sample["target"], sample["context"]):
                views["latents"] = latents[views["indices"]].float()

    return Batch.from_samples(default_collate(samples.batch(draws, finish)))


def without_pixels(samples: TrainingSamples) -> TrainingSamples:
    """The same samples, with no video decoded."""
    blind = copy(samples)
    blind.sampling = replace(samples.sampling, pixels=False)
    return blind


def deal_draws(
    samples: TrainingSamples, seed: int, start: int, size: int, rank: int, world_size: int
) -> Iterator[list[Draw]]:
    """The stream is cut into batches before it is dealt, so they are the same for any world."""
    stream = iter(Stream(samples, seed, start=start, rank=0, world_size=1))
    return islice((list(islice(stream, size)) for _ in count()), rank, None, world_size)


def read_ahead(
    samples: TrainingSamples,
    draws: Iterator[list[Draw]],
    model: FamilySettings,
    cache: LatentCache | None,
    threads: int,
) -> Generator[SeededBatch, None, None]:
    """Threads, because Slurm's SIGTERM would kill worker processes, and the run before it saves."""

    def load(each: list[Draw]) -> SeededBatch:
        return load_batch(samples, each, model, cache), each[0].seed

    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, load, draws, ahead=threads)
