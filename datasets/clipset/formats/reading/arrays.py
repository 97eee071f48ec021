"""A video whose cameras lie beside it in numpy's archives."""

import io
import zipfile
import zlib

import numpy as np
from jaxtyping import Float, Int

from clipset.errors import InputError, TimestampError
from clipset.formats.pose_file import checked_transforms, require_finite
from clipset.formats.reading.calibration import Calibration, opencv_camera
from clipset.formats.reading.poses import Poses
from clipset.store.storage import Location
from clipset.video.media import Media


def read_arrays(file: Location, **shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Those with these names, which must each have a row of that shape for every frame."""
    try:
        archive = np.load(io.BytesIO(file.read_bytes()))
        arrays = [archive[name].astype(float) for name in shapes]
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{file}: not a numpy archive with {' and '.join(shapes)}") from None
    for array, (name, shape) in zip(arrays, shapes.items(), strict=True):
        if not array.size or array.shape != (*arrays[0].shape[:1], *shape) or not array.ndim:
            expected = ", ".join(map(str, ("frames", *shape)))
            raise InputError(f"{file}: {name} has the shape {array.shape}, not ({expected})")
    return arrays


def checked_poses(file: Location, matrices: Float[np.ndarray, "frame 4 4"]) -> np.ndarray:
    places = [f"{file}, pose {number}" for number in range(len(matrices))]
    require_finite(places, matrices.reshape(-1, 16))
    return checked_transforms(places, matrices[:, :3])


def poses_of_frames(
    file: Location,
    media: Media,
    frames: Int[np.ndarray, "frame"],
    camera_from_world: Float[np.ndarray, "frame 4 4"],
) -> Poses:
    times_us = media.timestamps_us()
    if (np.diff(frames, prepend=-1) <= 0).any() or frames[-1] >= len(times_us):
        raise TimestampError(
            f"{file}: its poses are not of the {len(times_us)} frames of its video"
        )
    shown_us, left_out = times_us[frames] - times_us[0], len(times_us) - len(frames)
    return Poses(shown_us, camera_from_world, unposed_frames=left_out)


def calibration_of(file: Location, matrices: Float[np.ndarray, "frame 3 3"]) -> Calibration:
    """From camera matrices in OpenCV's pixels."""
    return Calibration([opencv_camera(each, None, str(file)) for each in matrices], str(file))
