"""Perceptual hashes of images, and how they compare."""

import cv2
import numpy as np
from jaxtyping import Float32

BLANK_HASH = 0
HASH_SIDE = 32
# Of 64. Recoding changes about two, and unrelated images differ in about half.
MAX_DIFFERING_BITS = 10
# Mirroring an image negates its odd horizontal frequencies. Each byte is one row of them.
MIRRORED_BITS = np.uint64(0xAAAA_AAAA_AAAA_AAAA)
# In an image that varies by fewer grey levels, a hash would describe the codec's noise.
_MIN_CONTRAST = 2.0


def perceptual_hash(image: Float32[np.ndarray, "32 32"]) -> int:
    """The signs of the 64 lowest frequencies, which outlast recoding, resizing and grading."""
    if image.std() < _MIN_CONTRAST:
        return BLANK_HASH
    # The first row and column are left out: most rooms have a bright top and a dark floor.
    return int.from_bytes(np.packbits(cv2.dct(image)[1:9, 1:9] > 0).tobytes())


def mirrored(hashes: np.ndarray) -> np.ndarray:
    """The hashes of the same images with left and right exchanged."""
    return np.where(hashes == BLANK_HASH, hashes, hashes ^ MIRRORED_BITS)


def are_alike(first: np.ndarray, second: np.ndarray, bits: int = MAX_DIFFERING_BITS) -> np.ndarray:
    is_near = np.bitwise_count(first ^ second) <= bits
    return is_near & (first != BLANK_HASH) & (second != BLANK_HASH)
