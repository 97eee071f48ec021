"""A clip's metres per unit, from the depth that a sensor recorded with it."""

from functools import partial
from pathlib import Path

from annotate.layers import Layer
from annotate.own_layers.metric_scale import fit_metres
from clipset.formats.sensor_depth import (
    depth_folder,
    find_depth_folders,
    read_sensor_depth,
    sensor_files,
)
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.own_layers import SENSOR


def sensor_layer(root: Path, clips: ClipSet) -> Layer:
    """`root` is the input that the clips were annotated from."""
    folders = find_depth_folders(root := root.absolute(), clips)
    return Layer(
        SENSOR, partial(_measure, root), applies=lambda clip: clip.has_depth and clip.id in folders
    )


def _measure(root: Path, clip: Clip) -> dict[str, float | None]:
    folder = depth_folder(root, clip, is_alone=True)  # The layer applies to no other clip.
    files = sensor_files(folder or root / clip.id / "depth", clip)
    return fit_metres(clip, list(files), lambda number: read_sensor_depth(files[number], clip))
