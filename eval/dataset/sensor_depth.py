"""A clip's depth against a sensor's."""

from pathlib import Path

import numpy as np

from clipset.errors import InputError
from clipset.formats.sensor_depth import read_sensor_depth, sensor_files
from clipset.store.clip import Clip
from eval.depth_errors import depth_errors

# Evenly spread. More would take memory and hardly move a median over millions of pixels.
MAX_FRAMES = 64


def sensor_errors(clip: Clip, folder: Path) -> dict[str, float]:
    """Errors after fitting one scale to the clip, and as stored if a reference gave its scale."""
    clip.require_depth()
    files = sensor_files(folder, clip)
    indices = list(files)[:: -(-len(files) // MAX_FRAMES)]
    maps = [read_sensor_depth(files[index], clip) for index in indices]
    if len({each.shape for each in maps}) > 1:
        raise InputError(f"{folder}: its depth maps are not all of one size")
    depth, sensor = clip.depth(indices), np.stack(maps)
    aligned = depth_errors(depth, sensor, align_scale=True)
    errors = {"depth_coverage": aligned.pop("coverage")}
    errors |= {f"aligned_depth_{key}": value for key, value in aligned.items()}
    if clip.scale_source == "reference":
        errors |= {f"depth_{key}": value for key, value in depth_errors(depth, sensor).items()}
    return errors
