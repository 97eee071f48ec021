"""A clip's metres per unit, from a metric model's depth on a few of its frames."""

from collections.abc import Callable
from functools import partial

import numpy as np

from annotate.layers import Layer
from annotate.own_layers import model_version
from annotate.own_layers.metric_scale import fit_metres
from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.own_layers import METRES
from clipset.support.metric_depth import MetricDepth, check_metric_model

# Depth Pro, the largest, has 3.8 GB of weights and sees 1536 pixels square.
MODEL_GIB = 12.0

check_model = check_metric_model


def layer(model: str | None) -> Layer:
    if not model:
        raise InputError(
            "the layer metres needs --sensor-depth, or --model such as apple/DepthPro-hf"
        )
    return Layer(
        METRES,
        measure_metres,
        partial(MetricDepth, model),
        MODEL_GIB,
        version=model_version(model),
        applies=lambda clip: clip.has_depth and "metres_per_unit" not in clip.scores,
    )


def measure_metres(model: Callable[..., np.ndarray], clip: Clip) -> dict[str, float | None]:
    return fit_metres(clip, range(len(clip)), lambda n: model(clip.frames(n), clip.intrinsics[n]))
