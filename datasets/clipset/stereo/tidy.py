"""Tidying a keyframe's depth: outlines back onto objects, and no specks amid guesses."""

import cv2
import numpy as np

from clipset.stereo.fusion import Surface
from clipset.stereo.reprojection import FloatMap, reciprocal, where_close
from clipset.support.image_ops import Image, Mask, colour_change, dilate, grey

# How far a matching window and its descriptors reach past an outline, in pixels.
OVERHANG = 5
# Neighbours whose depths differ by this factor lie on different objects.
DEPTH_EDGE = 1.08
# Changes of colour, in levels: one that could pull a window along, and one that stops the trimming.
STRONG_EDGE = 30
FAINT_EDGE = 6
# Confidence under which a pixel gives way to the median of a wide neighbourhood.
LOW_CONFIDENCE = 0.05
# Bumps of a few pixels and under this share of the depth are beyond what matching resolves.
RIPPLE = 0.02


def trim_outlines(surface: Surface, image: Image) -> Surface:
    """Grow the background over objects until it meets an edge in the image.

    A window that touches an object's outline follows the object, which so comes out too large.
    """
    yields = beside_edges(image, OVERHANG - 1)
    inverse_depth = surface.inverse_depth.copy()
    for _ in range(OVERHANG):
        behind = cv2.erode(inverse_depth, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        overhangs = yields & (behind > 0) & (inverse_depth > DEPTH_EDGE * behind)
        np.copyto(inverse_depth, behind, where=overhangs)
    inverse_depth = cv2.medianBlur(inverse_depth, 3)

    # However well an outline matched, a pixel beside it may belong to the other side.
    window = np.ones((OVERHANG + 2,) * 2, np.uint8)
    evenness = cv2.erode(inverse_depth, window) * reciprocal(cv2.dilate(inverse_depth, window))
    return Surface(surface.frame, inverse_depth, surface.confidence * np.maximum(evenness**6, 0.2))


def beside_edges(image: Image, reach: int) -> Mask:
    """The plain pixels within `reach` of a strong edge."""
    change = colour_change(image)
    return (change <= FAINT_EDGE + grey(image) // 8) & dilate(change > STRONG_EDGE, reach)


def despeckle(surface: Surface) -> Surface:
    """Where keyframes guessed and disagreed, the vote leaves specks: take a wide median there."""
    size = surface.confidence.shape[::-1]
    coarse = cv2.medianBlur(np.ascontiguousarray(surface.inverse_depth[::2, ::2]), 5)
    for _ in range(2):
        coarse = cv2.medianBlur(coarse, 5)
    wide = cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST_EXACT)
    stands_out = np.abs(surface.inverse_depth - wide) > (DEPTH_EDGE - 1) * wide
    is_guess = (surface.confidence < LOW_CONFIDENCE) & (surface.confidence > 0)
    speck = stands_out & is_guess & (wide > 0)
    inverse_depth = cv2.medianBlur(np.where(speck, wide, surface.inverse_depth), 3)
    return Surface(surface.frame, inverse_depth, surface.confidence)


def smoothed(inverse_depth: FloatMap) -> FloatMap:
    """Without the ripple of matching and resampling, which is noise and costs bytes; edges stay."""
    return where_close(cv2.GaussianBlur(inverse_depth, (7, 7), 0), inverse_depth, RIPPLE)


def without_gaps(inverse_depth: FloatMap, radius: int) -> FloatMap:
    """A gap is background that has come into view, so it takes the farthest depth beside it."""
    depth, window = reciprocal(inverse_depth), np.ones((5, 5), np.uint8)
    for _ in range(radius // 2):
        gaps = depth == 0
        if not gaps.any():
            break
        np.copyto(depth, cv2.dilate(depth, window), where=gaps)
    return reciprocal(depth)


def depth_edges(inverse_depth: FloatMap, factor: float = DEPTH_EDGE) -> Mask:
    """Pixels amid depths that differ by this `factor`, or beside a gap."""
    window = np.ones((3, 3), np.uint8)
    return cv2.dilate(inverse_depth, window) >= factor * cv2.erode(inverse_depth, window)
