"""Hashes of the patches around a frame's strongest blobs. A crop only moves them."""

import cv2
import numpy as np
from jaxtyping import Float, Shaped, UInt8

from clipset.curation.hashing import HASH_SIDE, perceptual_hash
from clipset.images import resize

LANDMARK = np.dtype([("hash", "<u8"), ("x", "u1"), ("y", "u1")])
"""A blank hash is no landmark. Places are in `PLACE_STEPS` of the frame's width and height."""
PLACE_STEPS = 256
LANDMARKS_PER_FRAME = 10
THUMBNAIL_SIDE = 128

# In diameters of its blob.
_PATCH_SIDE = 4.5
# In pixels. A smaller patch has too few of them for a hash.
_MIN_PATCH_SIDE = 16
# Patches whose centres are nearer than this share of a side show one thing twice.
_MIN_SEPARATION = 0.25
# An eighth of SIFT's usual, so that dim and plain rooms have blobs too.
_MIN_BLOB_CONTRAST = 0.005


def find_landmarks(
    thumbnail: UInt8[np.ndarray, "side side"], aspect: float
) -> Shaped[np.ndarray, "landmark"]:
    """`thumbnail` is a whole frame, `aspect` times as wide as high, squeezed into a square."""
    landmarks = np.zeros(LANDMARKS_PER_FRAME, LANDMARK)
    if not np.ptp(thumbnail):
        return landmarks
    size = np.ceil(THUMBNAIL_SIDE * np.sqrt([aspect, 1 / aspect])).astype(int)
    image = cv2.resize(thumbnail, size.tolist(), interpolation=cv2.INTER_LINEAR)
    centres, sides = _patches(image)
    is_free = np.ones(len(sides), bool)
    for slot in range(LANDMARKS_PER_FRAME):
        if not is_free.any():
            break
        centre, side = centres[is_free][0], sides[is_free][0]
        x, y = (PLACE_STEPS * centre / size).astype(int)
        landmarks[slot] = _patch_hash(image, centre, side), x, y
        distances = np.linalg.norm(centres - centre, axis=1)
        is_free &= distances > _MIN_SEPARATION * np.minimum(sides, side)
    return landmarks


def _patches(
    image: UInt8[np.ndarray, "height width"],
) -> tuple[Float[np.ndarray, "patch 2"], Float[np.ndarray, "patch"]]:
    """The centres and sides of those within the image, the likeliest to outlast a crop first."""
    detector = cv2.SIFT.create(contrastThreshold=_MIN_BLOB_CONTRAST, enable_precise_upscale=True)
    found = [(*blob.pt, blob.size, blob.response) for blob in detector.detect(image)]
    blobs, size = np.reshape(found, (-1, 4)), np.array(image.shape[::-1])
    centres, sides = blobs[:, :2] + 0.5, _PATCH_SIDE * blobs[:, 2]
    margins = np.minimum(centres, size - centres).min(axis=1)
    usable = np.flatnonzero((sides >= _MIN_PATCH_SIDE) & (sides <= 2 * margins))
    centrality = np.sin(np.pi * centres / size).prod(axis=1)
    best_first = usable[np.argsort(-(blobs[:, 3] * sides * centrality)[usable], kind="stable")]
    return centres[best_first], sides[best_first]


def _patch_hash(
    image: UInt8[np.ndarray, "height width"], centre: Float[np.ndarray, "2"], side: float
) -> int:
    # Sampled finely and then averaged, since a warp alone would alias.
    samples = 2 * HASH_SIDE
    step = side / samples
    image_from_patch = np.column_stack([step * np.eye(2), centre - (side - step + 1) / 2])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    patch = cv2.warpAffine(image, image_from_patch, (samples, samples), None, flags, border)
    return perceptual_hash(resize(patch.astype(np.float32), HASH_SIDE, HASH_SIDE))
