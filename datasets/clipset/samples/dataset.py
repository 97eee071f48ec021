"""The torch datasets."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset, get_worker_info

from clipset.errors import InputError
from clipset.samples.context import choose_window
from clipset.samples.sample import Sample, check_clip, load_sample
from clipset.samples.selection import (
    Clips,
    as_clip_set,
    is_for_training,
    is_long_enough,
    is_named,
)
from clipset.samples.split import Split
from clipset.samples.windows import EVALUATION, TRAINING, Sampling, draw_view_count
from clipset.store.clip import Clip
from clipset.store.held_out import has_id
from clipset.store.removals import RemovedClipError

Finish = Callable[[Sample, Clip], None]


class Draw(NamedTuple):
    """A key of `TrainingSamples` that gives the same sample in any process."""

    position: int
    seed: int


class TrainingSamples(Dataset[Sample]):
    """A torch dataset with a random window of each clip, from one dataset or several.

    A plain position takes its randomness from torch's generator. `Stream` gives seeded keys.

    Example:
        samples = TrainingSamples("dataset", Sampling(frames=16, size=(256, 256)))
        loader = DataLoader(samples, batch_size=8, sampler=Stream(samples, seed=0))
    """

    def __init__(
        self,
        datasets: Clips | Sequence[Clips],
        sampling: Sampling = TRAINING,
        exclude: Iterable[str] = (),
        *,
        only: Iterable[str] | None = None,
    ) -> None:
        """`exclude` names clips or videos to leave out, such as an evaluation split's.

        `only` gives the ids to train on, in place of the train part.
        """
        self.sampling = sampling
        self.datasets = list(
            map(as_clip_set, [datasets] if isinstance(datasets, Clips) else datasets)
        )
        self.left_out: Counter[str] = Counter()
        """How many clips give no samples, by reason."""
        excluded, usable = list(exclude), []
        chosen = None if only is None else list(only)
        for clips in self.datasets:
            is_open = is_for_training(clips) if chosen is None else has_id(clips, chosen)
            is_usable, reasons = np.ones(len(clips), bool), Counter[str]()
            for reason, applies in {
                "held out": ~is_open | is_named(clips, excluded),
                f"shorter than {sampling.min_frames} frames": ~is_long_enough(clips, sampling),
            }.items():
                reasons[reason] = int((is_usable & applies).sum())
                is_usable &= ~applies
            if not is_usable.any():
                causes = ", ".join(f"{count} {reason}" for reason, count in (+reasons).items())
                raise InputError(f"{clips.dataset.root}: no clip to train on ({causes or 'empty'})")
            self.left_out += reasons
            usable.append(np.flatnonzero(is_usable))
        self.sizes = [len(rows) for rows in usable]
        """How many clips each dataset gives. Positions run through the datasets in turn."""
        # Arrays, since a forked worker would come to copy a list's objects one by one.
        self._dataset = np.repeat(np.arange(len(usable)), self.sizes)
        self._row = np.concatenate(usable)
        if sampling.metres or sampling.masks:  # Now, and not in the middle of an epoch.
            for clip in self.clips():
                check_clip(clip, sampling)

    def __len__(self) -> int:
        return len(self._row)

    def clip(self, position: int) -> Clip:
        return self.datasets[self._dataset[position]][int(self._row[position])]

    def clips(self) -> Iterator[Clip]:
        """The clip of every position in turn, which is quicker than asking for each."""
        for number, clips in enumerate(self.datasets):
            is_used = np.zeros(len(clips), bool)
            is_used[self._row[self._dataset == number]] = True
            yield from compress(clips, is_used)

    def __getitem__(self, key: int | Draw) -> Sample:
        return self.__getitems__([key])[0]

    def __getitems__(self, keys: Sequence[int | Draw]) -> list[Sample]:
        """A DataLoader's batch. Its samples share a number of context views, so they stack."""
        return self.batch(keys)

    def batch(self, keys: Sequence[int | Draw], finish: Finish = lambda *_: None) -> list[Sample]:
        """`finish` may add to each sample from its clip, which need not be the one of its key."""
        _use_one_thread_in_workers()
        draws = [key if isinstance(key, Draw) else Draw(key, _torch_seed()) for key in keys]
        views = draw_view_count(self.sampling, np.random.default_rng([draws[0].seed, 1]))
        return [self._sample(draw, views, finish) for draw in draws]

    def _sample(self, draw: Draw, views: int, finish: Finish) -> Sample:
        """Another clip stands in for one that was removed meanwhile, so that a run goes on."""
        for position in self._candidates(draw):
            with suppress(RemovedClipError):
                clip, rng = self.clip(position), np.random.default_rng(draw.seed)
                window = choose_window(clip, self.sampling, rng, views)
                finish(sample := load_sample(clip, window, self.sampling), clip)
                return sample
        raise InputError("every clip to train on has been removed")

    def _candidates(self, draw: Draw) -> Iterator[int]:
        yield draw.position
        yield from np.random.default_rng([draw.seed, 2]).permutation(len(self)).tolist()


class EvaluationSamples(Dataset[Sample]):
    """A torch dataset with the fixed windows of a split, in its order."""

    def __init__(self, clips: Clips, split: Split, sampling: Sampling = EVALUATION) -> None:
        self.clips, self.split, self.sampling = as_clip_set(clips), split, sampling
        self._ids = list(split.windows)
        split.check(self.clips)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, position: int) -> Sample:
        _use_one_thread_in_workers()
        clip_id = self._ids[position]
        return load_sample(self.clips[clip_id], self.split.windows[clip_id], self.sampling)


def _torch_seed() -> int:
    return int(torch.randint(2**62, ()))


def _use_one_thread_in_workers() -> None:
    # Torch does this for itself. OpenCV would start a thread a core in every worker.
    if get_worker_info() is not None:
        cv2.setNumThreads(0)
