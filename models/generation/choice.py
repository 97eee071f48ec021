"""Which clips and frames to generate."""

from collections.abc import Mapping
from itertools import compress

from clipset.curation.splits import Mask
from clipset.samples import Sampling, Split, Window, held_out_share, make_split, read_split_or_ids
from clipset.samples.selection import is_divided, is_for_testing, is_long_enough
from clipset.store.collection import ClipSet
from clipset.support.terminal import clips_in_words, counted, printable
from models.generation.options import FromClips
from models.interface import FamilySettings


def chosen_split(
    clips: ClipSet, options: FromClips, stride: int, model: FamilySettings, is_exposed: Mask
) -> tuple[Split, list[str]]:
    """With a note on each kind of clip that was left out, or got a shorter stride.

    It does not depend on whether the model reads context, so all models get the same targets.
    """
    named = read_split_or_ids(options.split, as_typed=True) if options.split else options.clips
    sampling = Sampling(
        frames=model.frame_count,
        stride=(stride, stride),
        context=options.context or model.needs.default_context,
        context_from=options.context_from,
        drop_unrelated=options.drop_unrelated,
    )
    if isinstance(named, Split):
        return named, _left_out(named.missing)
    if named:
        split = make_split(clips, sampling, ids=named, allow_missing=options.allow_missing)
        notes = _left_out(split.missing)
    else:
        split, notes = _unseen_split(clips, sampling, options.count, is_exposed)
    return split, notes + _shortened(split, stride)


def _unseen_split(
    clips: ClipSet, sampling: Sampling, count: int, is_exposed: Mask
) -> tuple[Split, list[str]]:
    """Test clips that the run did not see; failing those, any that it did not; else test clips."""
    is_test, is_long = is_for_testing(clips), is_long_enough(clips, sampling)
    if not (is_test & is_long).any() or count < 1:
        return make_split(clips, sampling, count=count), []  # It names the cause.
    pool = next(
        each for each in (is_test & ~is_exposed, ~is_exposed, is_test) if (each & is_long).any()
    )
    parts = [pool]
    if not is_divided(clips) and (pool & is_long).sum() > count:
        # What a run holds out comes first, so that a model that saw none of them gets those too.
        is_usual = held_out_share(clips)
        parts = [pool & is_usual, pool & ~is_usual]
    windows: dict[str, Window] = {}
    for part in parts:
        if (wanted := count - len(windows)) and (part & is_long).any():
            ids = compress(clips.ids, part)
            windows |= make_split(clips, sampling, count=wanted, among=ids).windows

    notes = []
    if len(windows) < count:
        short = compress(clips, pool & ~is_long)
        notes = _left_out(
            {each.id: f"{len(each)} frames of {sampling.min_frames}" for each in short}
        )
    if is_divided(clips) and (seen := list(compress(clips.ids, is_test & ~pool))):
        notes.append(f"Left out, since the run trained on their footage: {clips_in_words(seen)}")
    return Split(windows), notes


def _left_out(reasons: Mapping[str, str]) -> list[str]:
    lines = [printable(f"  {name}: {reason}") for name, reason in reasons.items()]
    heading = f"Left out as absent or too short: {counted(len(lines), 'clip')}"
    return [heading, *lines] if lines else []


def _shortened(split: Split, stride: int) -> list[str]:
    named = [
        f"{name} at {window.target.step}"
        for name, window in split.windows.items()
        if len(window.target) > 1 and window.target.step < stride
    ]
    note = f"Too short for a stride of {stride}, so given a shorter one: {clips_in_words(named)}"
    return [note] if named else []
