"""The clips of a run. They are chosen when it starts, and later only looked up in its record."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from clipset.errors import InputError
from clipset.samples import Sampling, Split, TrainingSamples, read_split_or_ids
from clipset.samples.selection import (
    is_divided,
    is_for_training,
    is_long_enough,
    is_named,
    whole_dataset,
)
from clipset.samples.share import USUAL_TEST_SHARE, held_out_share
from clipset.store.collection import ClipSet, open_clips, open_some_clips
from clipset.store.held_out import has_id
from clipset.store.lookup import clips_named
from clipset.store.removals import read_removals
from clipset.support.terminal import clips_in_words, counted, listed, printable
from models.checkpoint import find_checkpoint
from models.family import SCRATCH
from models.published import PUBLISHED
from models.support.fingerprint import clips_fingerprint
from models.training.config import CONFIG_FILE, RunConfig
from models.training.footage import FOOTAGE_FILE, UNRECORDED, TrainedFootage
from models.training.options import TrainOptions


@dataclass(frozen=True)
class RunClips:
    samples: TrainingSamples
    footage: TrainedFootage
    test_share: float
    excluded: tuple[str, ...]
    notes: list[str]
    """What the user should know of the choice."""


def new_clips(
    dataset: str | Path, sampling: Sampling, options: TrainOptions, start: str
) -> RunClips:
    clips = open_some_clips(dataset, options.subset)
    excluded, notes = _excluded(clips, options)
    is_open = is_for_training(clips) & ~is_named(clips, excluded)
    share = USUAL_TEST_SHARE if options.test_share is None else options.test_share
    if is_divided(clips):
        if options.test_share:
            divider = f"subset {clips.subset}" if clips.subset else "its test folder"
            raise InputError(f"--test-share: {dataset} is divided already, by {divider}")
        share = 0.0
    is_long = is_long_enough(clips, sampling)
    is_drawn = held_out_share(clips, share, is_open & is_long)
    if share and not is_drawn.any():
        notes.append("No clip is held out, since there is only one video to train on.")
    is_open &= ~is_drawn
    samples = TrainingSamples(clips, sampling, only=compress(clips.ids, is_open))
    footage = TrainedFootage.of(clips, is_open & is_long).after(_footage_of_start(start))
    return RunClips(samples, footage, share, excluded, notes)


def resumed_clips(
    dataset: str | Path, sampling: Sampling, options: TrainOptions, checkpoint: Path
) -> RunClips:
    """The same clips as before, whatever has been added, relabelled or curated since."""
    saved, clips = RunConfig.read(checkpoint), open_some_clips(dataset)
    excluded, notes = _excluded(clips, options)
    if (differs := is_named(clips, excluded) != is_named(clips, saved.excluded)).any():
        raise InputError(
            f"{checkpoint}: was trained with clips that another --exclude left; "
            f"the two disagree on {clips_in_words(list(compress(clips.ids, differs)))}"
        )
    footage = recorded_footage(checkpoint, clips)
    if footage is UNRECORDED:
        changed = f"subset {saved.subset} of {dataset}" if saved.subset else dataset
        raise InputError(
            f"{checkpoint}: was trained with other clips, so {changed} has changed since. "
            "Give it as --start of a new run"
        )
    if lacking := footage.lacking_in(clips):
        removed = {each.id for each in read_removals(clips.dataset)}
        if gone := [clip_id for clip_id in lacking if clip_id in removed]:
            raise InputError(
                f"{checkpoint}: was trained with {counted(len(gone), 'clip')} that c2v remove has "
                f"deleted from {dataset}, such as {listed(gone)}. Give it as --start of a new run"
            )
        raise InputError(
            f"{checkpoint}: was trained with {counted(len(lacking), 'clip')} that {dataset} has "
            f"lost or changed, such as {listed(lacking)}. Annotate the same files again to "
            "resume it, or give it as --start of a new run"
        )
    is_own = has_id(clips, footage.own_ids())
    is_late = is_own & (~is_for_training(clips) | is_named(clips, excluded))
    if late := list(compress(clips.ids, is_late)):
        notes.append(f"Kept in the run, though now in test or excluded: {clips_in_words(late)}")
    # Those that are too short come along to be counted as such.
    is_open = is_own | ~is_long_enough(clips, saved.recipe.sampling(saved.model))
    samples = TrainingSamples(clips, sampling, only=compress(clips.ids, is_open))
    share = saved.test_share if options.test_share is None else options.test_share
    return RunClips(samples, footage, share, excluded, notes)


def recorded_footage(checkpoint: Path, clips: ClipSet | None = None) -> TrainedFootage:
    """Of a step's folder. Without a record, as from 0.2.0, it is sought in the run's dataset.

    `clips` may be that dataset, at another place.
    """
    if (checkpoint / FOOTAGE_FILE).exists():
        return TrainedFootage.read(checkpoint / FOOTAGE_FILE)
    if not (checkpoint / CONFIG_FILE).exists():
        return UNRECORDED
    config = RunConfig.read(checkpoint)
    for root in [*([clips.dataset.root] if clips else []), config.data]:
        try:
            dataset = open_clips(root, config.subset)
        except InputError:  # The dataset or its subset may be gone.
            continue
        if footage := _by_fingerprint(config, dataset):
            return replace(footage, is_complete=config.start == SCRATCH)
    return UNRECORDED


def _by_fingerprint(config: RunConfig, clips: ClipSet) -> TrainedFootage | None:
    is_usable = is_long_enough(clips, config.recipe.sampling(config.model))
    is_usable &= ~has_id(clips, list(config.excluded))
    # The second is a run on an undivided dataset, of which some files have moved to test/ since.
    for is_used in (is_usable & is_for_training(clips), is_usable):
        if clips_fingerprint(compress(clips, is_used)) == config.clips:
            return TrainedFootage.of(clips, is_used)
    return None


def _footage_of_start(start: str) -> TrainedFootage:
    if start in (SCRATCH, *PUBLISHED):
        return replace(UNRECORDED, is_complete=start == SCRATCH)
    return recorded_footage(find_checkpoint(Path(start)).parent)


def _excluded(clips: ClipSet, options: TrainOptions) -> tuple[tuple[str, ...], list[str]]:
    """The entries of --exclude, and a note on those that name no clip."""
    named = read_split_or_ids(options.exclude, as_typed=True) if options.exclude else []
    names = tuple(named.windows if isinstance(named, Split) else named)
    meanings = clips_named(whole_dataset(clips), names) if names else {}
    idle = [name for name, ids in meanings.items() if not ids]
    if not idle:
        return names, []
    effect = ", so it excludes nothing" if len(idle) == len(meanings) else ""
    return names, [printable(f"{options.exclude}: no clip is named {', '.join(idle)}{effect}")]
