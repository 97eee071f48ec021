"""A sensor's depth beside the input: `depth/<timestamp>.png`, 16-bit, in millimetres."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet

ASPECT_TOLERANCE = 0.02


def find_depth_folders(root: Path, clips: ClipSet) -> dict[str, Path]:
    """By clip id: `<id>/depth`, else `depth` beside a clip that has its folder to itself."""
    neighbours = Counter((root / clip.source).parent for clip in clips)
    folders = {
        clip.id: found
        for clip in clips
        if (found := depth_folder(root, clip, neighbours[(root / clip.source).parent] == 1))
    }
    if not folders:
        raise InputError(f"{root}: holds no folder CLIP/depth for any of the clips")
    return folders


def depth_folder(root: Path, clip: Clip, is_alone: bool) -> Path | None:
    beside = [(root / clip.source).parent / "depth"] * is_alone
    return next(filter(Path.is_dir, [root / clip.id / "depth", *beside]), None)


def sensor_files(folder: Path, clip: Clip) -> dict[int, Path]:
    """By frame number, for the frames that have one."""
    files = [folder / f"{timestamp}.png" for timestamp in clip.timestamps_us]
    if not (found := {number: file for number, file in enumerate(files) if file.is_file()}):
        raise InputError(
            f"{folder}: no file is named after a timestamp of {clip.id}, as {files[0].name}"
        )
    return found


def read_sensor_depth(path: Path, clip: Clip) -> np.ndarray:
    """In metres; 0 is unknown."""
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
