"""The bytes of a row's `signature`: hashes of whole frames, and then landmarks."""

import numpy as np
import pyarrow as pa
from jaxtyping import Int, Shaped

from clipset.curation.frames import FrameMeasures
from clipset.curation.hashing import BLANK_HASH
from clipset.curation.landmarks import LANDMARK, LANDMARKS_PER_FRAME, find_landmarks
from clipset.store.schema import SIGNATURE_HASHES

LANDMARK_FRAMES = 8
_SAMPLED_HASHES = 8
SIGNATURE = np.dtype(
    [
        ("hashes", "<u8", SIGNATURE_HASHES),
        ("landmarks", LANDMARK, (LANDMARK_FRAMES, LANDMARKS_PER_FRAME)),
    ]
)


def make_signature(measures: FrameMeasures) -> bytes:
    """From the measures of a whole clip."""
    hashes = measures["hash"][evenly_spaced(len(measures), SIGNATURE_HASHES)]
    numbers, slots = np.unique(evenly_spaced(len(measures), LANDMARK_FRAMES), return_inverse=True)
    return hashes.tobytes() + landmarks_of(measures[numbers])[slots].tobytes()


def sampled_hashes(
    source_frames: Int[np.ndarray, "frame"], signature: pa.Scalar
) -> list[tuple[int, int]]:
    """A few of a clip's frames, each as its number in the video and its hash."""
    padded = (signature.as_py() or b"").ljust(8 * SIGNATURE_HASHES, b"\0")
    frames = source_frames[evenly_spaced(len(source_frames), SIGNATURE_HASHES)]
    hashes = np.frombuffer(padded, "<u8", SIGNATURE_HASHES)
    chosen = evenly_spaced(SIGNATURE_HASHES, _SAMPLED_HASHES)
    pairs = zip(frames[chosen].tolist(), hashes[chosen].tolist(), strict=True)
    return [pair for pair in dict(pairs).items() if pair[1] != BLANK_HASH]


def landmarks_of(measures: FrameMeasures) -> Shaped[np.ndarray, "frame landmark"]:
    return np.stack([find_landmarks(each["thumbnail"], each["aspect"]) for each in measures])


def evenly_spaced(frame_count: int, count: int) -> Int[np.ndarray, "count"]:
    return np.linspace(0, frame_count - 1, count).round().astype(int)


def read_signatures(column: pa.ChunkedArray) -> Shaped[np.ndarray, "clip"]:
    """Records of `SIGNATURE`. One that ends after its hashes, as in 0.2.0, has blank landmarks."""
    # Strings of a fixed size are padded with zeros.
    return column.to_numpy().astype(f"S{SIGNATURE.itemsize}").view(SIGNATURE)
