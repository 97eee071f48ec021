"""Hashes that tell where an input lies, whether it has been touched, and what footage it holds."""

import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clipset.formats.pose_file import Trajectory
from clipset.formats.reading import Source
from clipset.store.storage import Location, real_name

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


def stamp(source: Source) -> str:
    """Changes whenever the input's files may have. It costs no reading and no request."""
    return _hash([repr((source.states(), source.fault is None)).encode()])


def digests(
    source: Source, pixel_hashes: list[bytes], reference: Trajectory | None, first_frame: int = 0
) -> Digests:
    """The same poses begin at another `first_frame` in a whole video than in a cut one."""
    poses = "" if reference is None else f"-{_poses_digest(reference, first_frame)}"
    former = map(_hash, source.former_hashes(pixel_hashes))
    return Digests(_hash(pixel_hashes) + poses, tuple(former))


def _poses_digest(reference: Trajectory, first_frame: int) -> str:
    """Of what a pose file says, however it was saved."""
    cameras = (reference.intrinsics, reference.camera_from_world)
    numbers = [np.array(first_frame), reference.timestamps_us]
    numbers += [each.round(_POSE_DECIMALS) for each in cameras]
    # Adding zero turns -0 into 0.
    return _hash([reference.source.encode(), *(np.add(each, 0.0).tobytes() for each in numbers)])


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
