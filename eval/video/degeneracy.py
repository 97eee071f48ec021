"""Videos that would score well by showing little: flat, blurred or frozen ones."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from clipset.video.display import Image

# A codec makes a held picture flicker by a few grey levels; a step of one pixel changes more.
FROZEN_LEVELS = 3
FROZEN_SHARE = 0.99
THUMBNAIL_SIDE = 64
# The standard deviation of a frame's grey levels.
FLAT_CONTRAST = 3.0
FLAT_BESIDE_REAL = 1 / 2
# Detail, as a share of the conditioning views' detail and of the video's own contrast.
BLURRED_BESIDE_CONDITIONING, BLURRED_BESIDE_CONTRAST = 1 / 2, 1 / 20


def degeneracy(frames: Iterable[Image], conditioning: Iterable[Image]) -> str | None:
    """The first that holds of "flat", "frozen" and "blurred"."""
    frames = list(frames)
    if contrast(frames) < FLAT_CONTRAST:
        return "flat"
    if _freezes(frames):
        return "frozen"
    return "blurred" if _is_blurred(frames, conditioning) else None


def has_collapsed(
    frames: Iterable[Image], real: Iterable[Image] | None, camera_moves: bool
) -> bool:
    """Whether the video is degenerate where a true one would not be.

    A still camera excuses a frozen video, and `real` views of a plain scene excuse a plain one.
    """
    frames = list(frames)
    if camera_moves and _freezes(frames):
        return True
    if real is None:
        return contrast(frames) < FLAT_CONTRAST or _is_blurred(frames, frames[:1])
    real = list(real)
    lost_detail = detail(frames) < BLURRED_BESIDE_CONDITIONING * detail(real)
    return lost_detail or is_flat_beside(contrast(frames), contrast(real))


def is_flat_beside(own_contrast: float, real_contrast: float) -> bool:
    return own_contrast < min(FLAT_CONTRAST, FLAT_BESIDE_REAL * real_contrast)


def contrast(frames: Iterable[Image]) -> float:
    """The standard deviation of the median frame's grey levels."""
    return float(np.median([cv2.meanStdDev(_grey(frame))[1] for frame in frames]))


def detail(frames: Iterable[Image]) -> float:
    """The mean size of the Laplacian, in grey levels, of the median frame."""
    laplacians = (cv2.Laplacian(_grey(frame), cv2.CV_32F) for frame in frames)
    return float(np.median([np.abs(laplacian).mean() for laplacian in laplacians]))


def is_frozen(frames: Iterator[Image]) -> bool:
    """Reads no further than the first frame that moves."""
    first = _thumbnail(next(frames))
    return all(
        np.mean(cv2.absdiff(_thumbnail(frame), first) <= FROZEN_LEVELS) >= FROZEN_SHARE
        for frame in frames
    )


def _freezes(frames: list[Image]) -> bool:
    # A model may hand back its reference as the first frame, and freeze on something else.
    return is_frozen(iter(frames[1:]))


def _is_blurred(frames: list[Image], conditioning: Iterable[Image]) -> bool:
    return detail(frames) < max(
        BLURRED_BESIDE_CONDITIONING * detail(conditioning),
        BLURRED_BESIDE_CONTRAST * contrast(frames),
    )


def _thumbnail(frame: Image) -> np.ndarray:
    return cv2.resize(_grey(frame), (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)


def _grey(frame: Image) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
