"""Masks for clips that were stored without any, from their frames, cameras and depth."""

from typing import Any

import numpy as np

from annotate.geometry.stereo import find_masks
from annotate.layers import Layer
from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.own_layers import MASKS, encode_masks, mask_results

FRAMES_AT_ONCE = 100


def check_model(model: str) -> None:
    raise InputError("the layer masks needs no model; segments completes it with one")


def layer(model: str | None) -> Layer:
    return Layer(MASKS, measure_masks)


def measure_masks(clip: Clip) -> dict[str, Any]:
    clip.require_depth()
    pieces = []
    for part in np.array_split(np.arange(len(clip)), -(-len(clip) // FRAMES_AT_ONCE)):
        cameras = clip.camera_from_world[part], clip.intrinsics[part]
        pieces.append(encode_masks(find_masks(clip.frames(part), *cameras, clip.depth(part))))
    return mask_results(pieces)
