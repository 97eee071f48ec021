"""The layers that c2v makes itself, and which of a clip's sources of masks and metres counts."""

from typing import Any

import numpy as np

import fdcomp
from clipset.errors import InputError
from clipset.masks import MaskLabel, Masks
from clipset.store.folder import DatasetFolder
from clipset.store.layers import FOLDER, CodedMaps, StoredLayer

MASKS, SEGMENTS, METRES, SENSOR = "masks", "segments", "metres", "sensor_metres"
LABELS = "labels"
MASK_LAYERS = (SEGMENTS, MASKS)
"""The better one first."""
SOURCES: dict[str, tuple[str | None, ...]] = {
    "metres_per_unit": (None, SENSOR, METRES),
    "metres_spread": (None, SENSOR, METRES),
    "moving_share": (*MASK_LAYERS, None),
}
"""For these scores, the layers that may hold them, the best first. None is the clip's row."""
IN_METRES = {"metres_per_unit": 1.0, "metres_spread": 0.0}
"""The scores of a row whose lengths are known to be metres."""

CodedMasks = tuple[bytes, np.ndarray]
"""Some frames' masks as an fdcomp file, and the share of each that moves."""


def is_foreign(name: str, layer: StoredLayer) -> bool:
    """Whether a user's own layer has this name of ours, as 0.2.0 allowed."""
    scores = {score for score, sources in SOURCES.items() if name in sources}
    return bool(layer.files) and not scores <= set(layer.table.column_names)


def refuse_foreign(dataset: DatasetFolder, name: str) -> None:
    """Before anything is written to the layer, or deleted from it."""
    if is_foreign(name, StoredLayer(folder := dataset.root / FOLDER / name)):
        raise InputError(f"{folder}: c2v needs this name for a layer of its own; rename the folder")


def encode_masks(masks: Masks) -> CodedMasks:
    shares = np.array([np.mean(mask == MaskLabel.MOVING) for mask in masks])
    return fdcomp.dumps(masks.astype(np.uint16)), shares


def mask_results(pieces: list[CodedMasks]) -> dict[str, Any]:
    """What a layer of masks holds for a clip, from its pieces in order."""
    blobs, shares = zip(*pieces, strict=True)
    labels = CodedMaps(fdcomp.concatenate(blobs))
    return {LABELS: labels, "moving_share": float(np.concatenate(shares).mean())}
