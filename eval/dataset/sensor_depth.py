"""A clip's depth against a sensor's: `depth/<timestamp>.png`, 16-bit, in millimetres."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from eval.depth_errors import depth_errors

# Evenly spread. More would take memory and hardly move a median over millions of pixels.
MAX_FRAMES = 64
ASPECT_TOLERANCE = 0.02


def find_depth_folders(root: Path, clips: ClipSet) -> dict[str, Path]:
    """By clip id: `<id>/depth`, else `depth` beside a clip that has its folder to itself."""
    homes = {clip.id: (root / clip.source).parent for clip in clips}
    neighbours = Counter(homes.values())
    folders = {}
    for clip_id, home in homes.items():
        candidates = [root / clip_id / "depth"] + [home / "depth"] * (neighbours[home] == 1)
        if found := next(filter(Path.is_dir, candidates), None):
            folders[clip_id] = found
    if not folders:
        raise InputError(f"{root}: holds no folder CLIP/depth for any of the clips")
    return folders


def sensor_errors(clip: Clip, folder: Path) -> dict[str, float]:
    """Errors after fitting one scale to the clip, and as stored if a reference gave its scale."""
    clip.require_depth()
    files = [folder / f"{timestamp}.png" for timestamp in clip.timestamps_us]
    indices = [index for index, file in enumerate(files) if file.is_file()]
    if not indices:
        raise InputError(
            f"{folder}: no file is named after a timestamp of {clip.id}, as {files[0].name}"
        )
    indices = indices[:: -(-len(indices) // MAX_FRAMES)]
    maps = [_read_metres(files[index], clip) for index in indices]
    if len({each.shape for each in maps}) > 1:
        raise InputError(f"{folder}: its depth maps are not all of one size")
    depth, sensor = clip.depth(indices), np.stack(maps)
    aligned = depth_errors(depth, sensor, align_scale=True)
    errors = {"depth_coverage": aligned.pop("coverage")}
    errors |= {f"aligned_depth_{key}": value for key, value in aligned.items()}
    if clip.scale_source == "reference":
        errors |= {f"depth_{key}": value for key, value in depth_errors(depth, sensor).items()}
    return errors


def _read_metres(path: Path, clip: Clip) -> np.ndarray:
    data = np.fromfile(path, np.uint8)
    millimetres = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if millimetres is None or millimetres.dtype != np.uint16 or millimetres.ndim != 2:
        raise InputError(f"{path}: not a 16-bit grey PNG")
    height, width = millimetres.shape
    if abs(width / height * clip.height / clip.width - 1) > ASPECT_TOLERANCE:
        raise InputError(
            f"{path}: {width}x{height} is not the shape of the {clip.width}x{clip.height} frames"
        )
    return millimetres.astype(np.float32) / 1000
