"""The layers that c2v makes itself, and which of a clip's sources of masks and metres counts."""

from typing import Any

import numpy as np

import fdcomp
from clipset.masks import MaskLabel, Masks
from clipset.store.layers import CodedMaps

MASKS, SEGMENTS, METRES = "masks", "segments", "metres"
LABELS = "labels"
MASK_LAYERS = (SEGMENTS, MASKS)
"""The better one first."""
SOURCES: dict[str, tuple[str | None, ...]] = {
    "metres_per_unit": (None, METRES),
    "metres_spread": (None, METRES),
    "moving_share": (*MASK_LAYERS, None),
}
"""For these scores, the layers that may hold them, the best first. None is the clip's row."""
IN_METRES = {"metres_per_unit": 1.0, "metres_spread": 0.0}
"""The scores of a row whose lengths are known to be metres."""

CodedMasks = tuple[bytes, np.ndarray]
"""Some frames' masks as an fdcomp file, and the share of each that moves."""


def encode_masks(masks: Masks) -> CodedMasks:
    shares = np.array([np.mean(mask == MaskLabel.MOVING) for mask in masks])
    return fdcomp.dumps(masks.astype(np.uint16)), shares


def mask_results(pieces: list[CodedMasks]) -> dict[str, Any]:
    """What a layer of masks holds for a clip, from its pieces in order."""
    blobs, shares = zip(*pieces, strict=True)
    labels = CodedMaps(fdcomp.concatenate(blobs))
    return {LABELS: labels, "moving_share": float(np.concatenate(shares).mean())}
