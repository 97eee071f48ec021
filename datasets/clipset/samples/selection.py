"""The clips that samples are taken from."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from jaxtyping import Bool

from clipset.samples.windows import Sampling
from clipset.store.collection import ClipSet, open_clips
from clipset.store.held_out import has_id, is_held_out
from clipset.store.lookup import clips_named
from clipset.store.storage import Location

Clips = str | Location | ClipSet
"""A dataset or its cloud URL, or what `clipset.open` gives."""


def as_clip_set(clips: Clips) -> ClipSet:
    return clips if isinstance(clips, ClipSet) else open_clips(clips)


def whole_dataset(clips: ClipSet) -> ClipSet:
    return open_clips(clips.dataset.root) if clips.subset else clips


def is_divided(clips: ClipSet) -> bool:
    """A subset is, even where one of its parts is empty; a dataset, if it has clips in both."""
    return clips.subset is not None or 0 < is_held_out(clips).sum() < len(clips)


def is_for_training(clips: ClipSet) -> Bool[np.ndarray, "clip"]:
    """All of an undivided dataset serves for either purpose."""
    return ~is_held_out(clips) | (not is_divided(clips))


def is_for_testing(clips: ClipSet) -> Bool[np.ndarray, "clip"]:
    return is_held_out(clips) | (not is_divided(clips))


def is_named(clips: ClipSet, names: Iterable[str]) -> Bool[np.ndarray, "clip"]:
    """By its id, or by the name of its video."""
    names = list(names)
    return has_id(clips, list(chain(*clips_named(clips, names).values())) if names else [])


def is_long_enough(clips: ClipSet, sampling: Sampling) -> Bool[np.ndarray, "clip"]:
    return np.asarray(clips.table["frame_count"].to_numpy() >= sampling.min_frames)
