"""Choosing the frames that a network sees: those that their neighbours cannot stand in for."""

import math
from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from annotate.geometry.interface import Frames
from annotate.geometry.prediction.model import FrameNumbers
from annotate.geometry.prediction.transfer import STRONG_TRACKS
from annotate.geometry.tracking.flow import apply_homography
from annotate.geometry.tracking.table import Tracks, evenly_spaced
from clipset.support.image_ops import Image, exposure_gain

# A network needs a few views of even the calmest chunk.
_MIN_KEYFRAMES = 8
_MAX_GAP = 12
_STITCHING_FRAMES = 4
# Leaving out fewer than this share of the frames saves too little to give up their own depth.
_MIN_SAVING = 0.3

# Frames between two keyframes are placed by the tracks that both see.
_MIN_TRACKS = 1.25 * STRONG_TRACKS
_MIN_SURVIVING = 0.3
# Shares of the longer side: the whole picture's shift, and that of a part against the rest.
_MAX_SHIFT = 0.2
_MAX_PART_SHIFT = 0.025
# The share of the picture that may shift by more, because it moves or is very near.
_MAX_CHANGED = 0.1

_THUMBNAIL_SIDE = 160
_COLOUR_TOLERANCE = 16


def choose_network_keyframes(frames: Frames, tracks: Tracks, shared: Iterable[int]) -> FrameNumbers:
    """The first and last of `frames`, the `shared` ones, and as few others as will do."""
    count = len(frames)
    required = np.unique([0, count - 1, *shared])
    thumbnails = [_thumbnail(frame) for frame in frames]
    max_gap = min(math.ceil(count / _MIN_KEYFRAMES), _MAX_GAP)
    keyframes = [0]
    while (last := keyframes[-1]) < count - 1:
        limit = min(last + max_gap, required[required > last][0])
        end = last + 1
        while end < limit and _can_span(thumbnails, tracks, last, end + 1):
            end += 1
        keyframes.append(end)
    return np.arange(count) if len(keyframes) > (1 - _MIN_SAVING) * count else np.array(keyframes)


def stitching_frames(chunks: list[range], index: int) -> list[int]:
    """The frames that a chunk and a neighbour must both show, counted from its start."""
    own = chunks[index]
    pairs = pairwise(chunks[max(index - 1, 0) : index + 2])
    overlaps = [np.arange(later.start, earlier.stop) - own.start for earlier, later in pairs]
    return [int(f) for each in overlaps for f in each[evenly_spaced(len(each), _STITCHING_FRAMES)]]


def _can_span(thumbnails: list[Image], tracks: Tracks, first: int, last: int) -> bool:
    """Whether these two frames give cameras and depth to those between them."""
    rows, later_rows = tracks.shared_rows(first, last)
    counts = np.diff(tracks.frame_starts[first : last + 2])
    if len(rows) < _MIN_SURVIVING * counts[0] or min(len(rows), counts.min()) < _MIN_TRACKS:
        return False
    before, after = (tracks.pixels[own] / max(tracks.size) for own in (rows, later_rows))
    if np.median(np.linalg.norm(after - before, axis=1)) > _MAX_SHIFT:
        return False
    motion, _ = cv2.findHomography(before, after, cv2.RANSAC, _MAX_PART_SHIFT / 2, maxIters=100)
    if motion is None:
        return False
    strays = np.linalg.norm(apply_homography(motion, before) - after, axis=1) > _MAX_PART_SHIFT
    # Tracks do not last on people, and a fixed camera's tracker drops whatever moves.
    changed = _changed_share(thumbnails[first], thumbnails[last], motion)
    return max(np.average(strays, weights=tracks.weight[rows]), changed) <= _MAX_CHANGED


def _changed_share(before: Image, after: Image, motion: np.ndarray) -> float:
    """The share of `after` whose colour is nowhere near where the whole picture's `motion` says."""
    size = before.shape[1::-1]
    to_pixels = np.array([[max(size), 0, -0.5], [0, max(size), -0.5], [0, 0, 1]])
    warp = to_pixels @ motion @ np.linalg.inv(to_pixels)
    warped = cv2.warpPerspective(before, warp, size, borderMode=cv2.BORDER_REPLICATE)
    is_seen = cv2.warpPerspective(np.ones(size[::-1], np.uint8), warp, size) > 0
    warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(after, warped))
    window = np.ones((2 * round(_MAX_PART_SHIFT * max(size) / 2) + 1,) * 2, np.uint8)
    too_bright = cv2.subtract(after, cv2.dilate(warped, window))
    too_dark = cv2.subtract(cv2.erode(warped, window), after)
    return float(np.mean(is_seen & (np.maximum(too_bright, too_dark).max(2) > _COLOUR_TOLERANCE)))


def _thumbnail(frame: Image) -> Image:
    size = [max(1, round(side * _THUMBNAIL_SIDE / max(frame.shape))) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
