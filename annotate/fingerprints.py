"""Hashes that tell where an input lies, whether it has been touched, and what footage it holds."""

import codecs
import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clipset.fetching import FetchedFile, read_ahead
from clipset.inputs import Source
from clipset.media import FrameFolder
from clipset.pixelsplat import PackedClip
from clipset.posefile import Trajectory
from clipset.storage import Location, file_state, real_name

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
    if isinstance(source.media, FrameFolder) and source.media.listed_state:
        states = [file_state(source.path), source.media.listed_state]
    else:
        states = list(filter(None, map(file_state, source.files())))
    return _hash([repr((states, source.fault is None)).encode()])


def digests(source: Source, reference: Trajectory | None, video_digest: bytes | None) -> Digests:
    """`video_digest` is the `file_digest` of its video, where its pixels lie in one."""
    assert source.media is not None
    if isinstance(source.media, PackedClip):
        images, whole = source.media.digests()
        pixels, former = [images], [_hash([whole])]
    else:
        files = [] if video_digest else source.media.files()
        pixels = [video_digest] if video_digest else [*read_ahead(file_digest, files, source.path)]
        texts = _saved_forms(source.pose_file.read_bytes()) if source.pose_file else []
        former = [_hash([hashlib.sha256(text).digest(), *pixels]) for text in texts]
    poses = "" if reference is None else f"-{_poses_digest(reference)}"
    return Digests(_hash(pixels) + poses, tuple(former))


def file_digest(path: Location | FetchedFile) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _poses_digest(reference: Trajectory) -> str:
    """Of what a pose file says, however it was saved."""
    cameras = (reference.intrinsics, reference.camera_from_world)
    numbers = [reference.timestamps_us, *(each.round(_POSE_DECIMALS) for each in cameras)]
    # Adding zero turns -0 into 0.
    return _hash([reference.source.encode(), *(np.add(each, 0.0).tobytes() for each in numbers)])


def _saved_forms(text: bytes) -> list[bytes]:
    """The text as it is, and as it may have been before an editor saved it again."""
    lines = text.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    forms = (end.join(lines) + last for end in (b"\n", b"\r\n") for last in (end, b""))
    return list(dict.fromkeys([text, *forms]))


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
