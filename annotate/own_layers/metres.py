"""A clip's metres per unit, from a metric model's depth on a few of its frames."""

from collections.abc import Callable
from functools import partial

import numpy as np

from annotate.layers import Layer
from annotate.own_layers import model_version
from clipset.errors import InputError
from clipset.images import resize
from clipset.store.clip import Clip
from clipset.store.own_layers import METRES
from clipset.support.metric_depth import MetricDepth, check_metric_model

KEYFRAMES = 8
# Depth Pro, the largest, has 3.8 GB of weights and sees 1536 pixels square.
MODEL_GIB = 12.0
# A frame counts if both have depth for this share of it.
MIN_SHARED = 0.02
_SIGMA_PER_DEVIATION = 1.4826


check_model = check_metric_model


def layer(model: str | None) -> Layer:
    if not model:
        raise InputError("the layer metres needs --model, such as Intel/zoedepth-nyu-kitti")
    return Layer(
        METRES,
        measure_metres,
        partial(MetricDepth, model),
        MODEL_GIB,
        version=model_version(model),
        applies=lambda clip: clip.has_depth and "metres_per_unit" not in clip.scores,
    )


def measure_metres(model: Callable[..., np.ndarray], clip: Clip) -> dict[str, float | None]:
    """Each frame has one vote, since a model errs by the frame far more than by the pixel."""
    parts = np.array_split(np.arange(len(clip)), min(KEYFRAMES, len(clip)))
    votes = [vote for part in parts if (vote := _vote(model, clip, part)) is not None]
    if not votes:
        return {"metres_per_unit": None, "metres_spread": None}
    middle = np.median(votes)
    spread = _SIGMA_PER_DEVIATION * np.median(np.abs(np.subtract(votes, middle)))
    # One frame agrees with itself, which says nothing.
    return {"metres_per_unit": np.exp(middle), "metres_spread": spread if votes[1:] else None}


def _vote(model: Callable[..., np.ndarray], clip: Clip, part: np.ndarray) -> float | None:
    """The log of metres per unit, by the middle frame of a part of the clip or else an end."""
    for number in part[[len(part) // 2, 0, -1]].tolist():
        stored = clip.still_depth(number)
        if np.mean(stored > 0) >= MIN_SHARED:
            predicted = model(clip.frames(number), clip.intrinsics[number])
            metres = resize(predicted, *stored.shape, nearest=True)
            is_shared = (stored > 0) & (metres > 0)
            if is_shared.mean() < MIN_SHARED:
                return None
            return float(np.median(np.log(metres[is_shared] / stored[is_shared])))
    return None
