"""The share of an undivided dataset that is held out from training."""

import numpy as np

from clipset.curation.duplicates import NearDuplicates, connect
from clipset.curation.splits import Mask, group_draws, same_video
from clipset.curation.stored_landmarks import with_landmarks
from clipset.samples.windows import EVALUATION
from clipset.store.collection import ClipSet

USUAL_TEST_SHARE = 0.1


def held_out_share(
    clips: ClipSet, share: float = USUAL_TEST_SHARE, is_trainable: Mask | None = None
) -> Mask:
    """Return a mask of whole source videos with their copies, drawn as `c2v curate` draws them.

    Of two or more videos at least one is held out, if possible one that is long enough to
    evaluate on. One with a clip that `is_trainable` always stays for training.
    """
    if not share:
        return np.zeros(len(clips), bool)
    table = with_landmarks(clips)
    groups = connect(np.vstack([NearDuplicates(table).links, same_video(table)]), len(table))
    draws = group_draws(table, groups, seed=0)
    is_long = np.isin(groups, groups[table["frame_count"].to_numpy() >= EVALUATION.min_frames])
    long_first = np.lexsort((draws, ~is_long))

    is_held_out = draws < share
    is_held_out[groups == groups[long_first[0]]] = True
    trainable = long_first if is_trainable is None else long_first[is_trainable[long_first]]
    if len(trainable) and is_held_out[trainable].all():
        is_held_out[groups == groups[trainable[-1]]] = False
    return is_held_out
