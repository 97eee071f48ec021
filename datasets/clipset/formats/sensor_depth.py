"""A sensor's depth beside the input: `depth/<timestamp>.png`, 16-bit, in millimetres."""

from collections import Counter
from pathlib import Path

import numpy as np

from clipset.errors import InputError
from clipset.formats.calibration_file import read_calibration
from clipset.formats.reading.sensor import SensorDepth, read_grey, require_shape_of_frames
from clipset.formats.reading.source import Source
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.storage import Location
from clipset.support.names import VIDEO_SUFFIXES, stem_and_suffix
from clipset.video.media import Times

CALIBRATION_STEM = "intrinsics"


def folder_beside(source: Source) -> Location | None:
    """`<id>/depth`, else `depth` beside a source that has its folder to itself."""
    if (own := source.top / source.id / "depth").is_dir():
        return own
    if source.media is None or not (beside := source.media.path.parent / "depth").is_dir():
        return None
    videos = (e for e in beside.parent.iterdir() if stem_and_suffix(e.name)[1] in VIDEO_SUFFIXES)
    return beside if all(each.name == source.media.path.name for each in videos) else None


def timestamped_depth(folder: Location, frames: Times, timestamps_us: Times) -> SensorDepth:
    """Of these frames. A depth camera that is not the colour camera has a calibration there."""
    named = {file.name: file for file in folder.iterdir()}
    names = zip(frames.tolist(), (f"{time}.png" for time in timestamps_us), strict=True)
    stated = (named[name] for name in sorted(named) if name.split(".")[0] == CALIBRATION_STEM)
    camera = next((read_calibration(file).cameras[0] for file in stated), None)
    return SensorDepth({n: named[name] for n, name in names if name in named}, camera=camera)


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
    millimetres = read_grey(path, np.uint16)
    require_shape_of_frames(millimetres, (clip.width, clip.height), str(path))
    return millimetres.astype(np.float32) / 1000
