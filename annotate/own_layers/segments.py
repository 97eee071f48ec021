"""A clip's masks, with its moving things completed by a segmentation model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from annotate.layers import Layer
from annotate.own_layers import model_version
from clipset.errors import InputError
from clipset.masks import MaskLabel
from clipset.store.clip import Clip, one_by_one
from clipset.store.own_layers import SEGMENTS, encode_masks, mask_results
from clipset.support.pretrained import read_config

SAM = "facebook/sam2.1-hiera-tiny"
MODEL_GIB = 4.0
# Below this, what the geometry calls moving is specks, which are not worth a network's time.
MIN_MOVING_SHARE = 0.002


def check_model(model: str) -> None:
    if (kind := read_config(model).get("model_type")) not in ("sam2", "sam2_video"):
        raise InputError(f"{model}: is a {kind} model, and masks need a SAM 2 such as {SAM}")


def layer(model: str | None) -> Layer:
    return Layer(
        SEGMENTS,
        complete_masks,
        partial(_load, model or SAM),
        MODEL_GIB,
        version=model_version(model or SAM),
        applies=lambda clip: (clip.moving_share or 0) >= MIN_MOVING_SHARE and clip.has_masks,
    )


def complete_masks(segmenter: Callable[..., np.ndarray], clip: Clip) -> dict[str, Any]:
    pieces = []
    for image, labels in zip(
        clip.each_frame(), one_by_one(clip.masks, range(len(clip))), strict=True
    ):
        is_moving = segmenter(image, labels == MaskLabel.MOVING)
        labels[is_moving & (labels != MaskLabel.OVERLAY)] = MaskLabel.MOVING
        pieces.append(encode_masks(labels[None]))
    return mask_results(pieces)


def _load(model: str) -> Callable[..., np.ndarray]:
    from annotate.own_layers.segmenter import Segmenter  # Only its workers need torch.

    return Segmenter(model)
