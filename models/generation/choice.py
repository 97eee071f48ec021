"""Which clips and frames to generate."""

from itertools import compress

from clipset.curation.splits import Mask
from clipset.samples import Sampling, Split, Window, held_out_share, make_split, read_split_or_ids
from clipset.samples.selection import is_divided, is_for_testing, is_long_enough
from clipset.store.collection import ClipSet
from clipset.support.terminal import counted, printable
from models.generation.options import FromClips
from models.interface import FamilySettings


def chosen_split(
    clips: ClipSet, options: FromClips, stride: int, model: FamilySettings, is_exposed: Mask
) -> tuple[Split, list[str]]:
    """With a note on each kind of clip that was left out.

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
        split = named
    elif named:
        split = make_split(clips, sampling, ids=named, allow_missing=options.allow_missing)
    else:
        return _unseen_split(clips, sampling, options.count, is_exposed)
    if not split.missing:
        return split, []
    reasons = (printable(f"  {name}: {reason}") for name, reason in split.missing.items())
    return split, [_too_short(len(split.missing)), *reasons]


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
    if short := min(count, int(pool.sum())) - len(windows):
        notes.append(_too_short(short))
    if is_divided(clips) and (seen := int((is_test & ~pool).sum())):
        notes.append(f"Left out, since the run trained on their footage: {counted(seen, 'clip')}")
    return Split(windows), notes


def _too_short(count: int) -> str:
    return f"Left out as absent or too short: {counted(count, 'clip')}"
