"""The held-out clips on which a run is validated."""

from dataclasses import dataclass, field
from itertools import compress

from clipset.samples import Sampling, TrainingSamples
from clipset.samples.selection import is_for_testing, is_long_enough, is_named
from clipset.store.collection import ClipSet, open_clips
from clipset.store.held_out import has_id
from clipset.support.names import seeded_hash
from clipset.support.terminal import clips_in_words
from models.training.clips import RunClips
from models.training.config import RunConfig, with_test_part


@dataclass(frozen=True)
class ValidationClips:
    ids: tuple[str, ...] | None = None
    """None until they are chosen."""
    samples: TrainingSamples | None = None
    notes: list[str] = field(default_factory=list)


def validation_clips(
    config: RunConfig, clips: RunClips, saved: RunConfig | None, is_wanted: bool
) -> ValidationClips:
    """A resumed run keeps those that it had, whatever has been added to its dataset."""
    count, sampling = config.recipe.validation_windows, clips.samples.sampling
    is_alike = saved and saved.recipe.validation_windows == count
    ids = saved.validation_clips if saved and is_alike else None
    if not is_wanted:
        return ValidationClips(ids)
    whole = open_clips(config.data)
    if ids is None:
        ids = _chosen(whole, config, clips, sampling)[:count]
    is_usable = has_id(whole, list(ids)) & is_long_enough(whole, sampling)
    usable, notes = list(compress(whole.ids, is_usable)), []
    if lost := [each for each in ids if each not in usable]:
        notes.append(f"Gone, so the validation loss is no longer the same: {clips_in_words(lost)}")
    if not usable:
        notes.append("Nothing held out can be validated on, so previews show training clips.")
        return ValidationClips(ids, None, notes)
    return ValidationClips(ids, TrainingSamples(whole, sampling, only=usable), notes)


def _chosen(
    whole: ClipSet, config: RunConfig, clips: RunClips, sampling: Sampling
) -> tuple[str, ...]:
    """Test clips of footage that the weights have not seen, in an order that their ids decide."""
    subset = with_test_part(config.subset)
    offered = open_clips(config.data, subset) if subset else whole
    is_open = has_id(whole, list(compress(offered.ids, is_for_testing(offered))))
    is_open &= is_long_enough(whole, sampling) & ~is_named(whole, clips.excluded)
    is_open &= ~clips.footage.exposes(whole)
    return tuple(sorted(compress(whole.ids, is_open), key=lambda each: seeded_hash(0, each)))
