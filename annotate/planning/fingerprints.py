"""Hashes that tell where an input lies, whether it has been touched, and what footage it holds."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from annotate.planning.sensors import with_depth_files
from clipset.formats.calibration_file import camera_line
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading import Source
from clipset.formats.reading.calibration import Calibration
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.sensor import SensorDepth
from clipset.store.storage import Location, real_name
from clipset.store.storage.fetching import read_ahead
from clipset.video.media import file_digest

# Far finer than a pose is known, and far coarser than machines differ in making it orthonormal.
_POSE_DECIMALS = 6


class Digests(NamedTuple):
    """Of an input's contents, wherever they lie."""

    current: str
    """That of its pixels and, after a hyphen, that of its poses if it has any."""
    former: tuple[str, ...] = ()
    """What 0.2.0 and earlier, which hashed a pose file's bytes, may have called the same."""


def pixels_of(digest: str) -> str:
    """The part that all clips of one video share, with or without poses."""
    return digest.partition("-")[0]


def location(path: Location) -> str:
    """Tells whether a file has moved, without putting the user's paths into the dataset."""
    return _hash([os.fsencode(real_name(path))])


def stamp(source: Source, depth: str = "estimate") -> str:
    """Changes whenever the input's files may have. It costs no reading.

    A sensor's files count if they are used under this setting of `depth`.
    """
    states = source.states() + with_depth_files(source, depth).depth_states()
    return _hash([repr((states, source.fault is None)).encode()])


def digests(
    source: Source,
    pixel_hashes: list[bytes],
    reference: Trajectory | Poses | None,
    first_frame: int = 0,
    extras: Sequence[bytes] = (),
) -> Digests:
    """The same poses begin at another `first_frame` in a whole video than in a cut one.

    `extras` are hashes of what else its clips are made of. Without poses, that and its span make
    it other footage, whose digest still begins with that of the whole video.
    """
    former = () if extras or source.span else tuple(map(_hash, source.former_hashes(pixel_hashes)))
    if reference is None:
        own = [repr(source.span).encode(), *extras] if source.span else extras
        return Digests(_hash(pixel_hashes) + (_hash(own)[:8] if own else ""), former)
    return Digests(f"{_hash(pixel_hashes)}-{_poses_digest(reference, first_frame, extras)}", former)


def calibration_hash(calibration: Calibration) -> bytes:
    return "\n".join(map(camera_line, calibration.cameras)).encode()


def sensor_hashes(sensor: SensorDepth) -> list[bytes]:
    files = [*sensor.files.values(), *sensor.confidence_files.values()]
    offset = np.eye(4) if sensor.depth_from_colour is None else sensor.depth_from_colour
    numbers = [*sensor.files, sensor.metres_per_value, *offset.round(_POSE_DECIMALS).ravel()]
    stated = np.add(numbers, 0.0).tobytes(), repr(sensor.camera).encode()
    return [*stated, *(read_ahead(file_digest, files, files[0]) if files else ())]


def _poses_digest(reference: Trajectory | Poses, first_frame: int, extras: Sequence[bytes]) -> str:
    """Of what a pose file says, however it was saved."""
    cameras = [reference.intrinsics] if isinstance(reference, Trajectory) else []
    cameras.append(reference.camera_from_world)
    numbers = [np.array(first_frame), reference.timestamps_us]
    numbers += [each.round(_POSE_DECIMALS) for each in cameras]
    # Adding zero turns -0 into 0.
    stated = (np.add(each, 0.0).tobytes() for each in numbers)
    return _hash([reference.source.encode(), *stated, *extras])


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
