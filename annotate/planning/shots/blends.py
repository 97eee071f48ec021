"""Whether a stretch of frames shows two pictures in the same place. In a pan they lie apart."""

from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Float32

from clipset.images import resize
from clipset.support.image_ops import Grey, Image, grey

BandPassed = Float32[np.ndarray, "height width"]

# Each picture correlates with an even blend at 0.7, less what motion takes, and not with the other.
MIN_BLEND_CORRELATION, MAX_ENDS_CORRELATION = 0.3, 0.3
MIN_SHARED_AREA = 0.3
# Lamps that take turns also add up to a blend, but each spot of it shows just one of the pictures.
MIN_DOUBLED_AREA, MIN_DOUBLING = 0.15, 0.3
# The rest are in pixels of frames of this many, of which no side is too short for optical flow.
_AREA, _SHORTEST_SIDE = 160 * 90, 48
_WINDOW = (21, 21)
# Of the band-pass. Coarse enough to outlast errors of flow, fine enough to tell scenes apart.
_SIGMAS = (1.5, 8.0)
# Where in the stretch a blend is looked for.
_MIDDLES = (0.35, 0.5, 0.65)


def shows_a_blend(images: list[Image]) -> bool:
    """Optical flow follows the stronger picture, so it brings each end's to the middle."""
    shape = np.array(images[0].shape[:2])
    height, width = np.maximum(_SHORTEST_SIDE, shape * np.sqrt(_AREA / shape.prod())).astype(int)
    frames, last = [resize(grey(image), height, width) for image in images], len(images) - 1
    middles = [round(share * last) for share in _MIDDLES]
    early, late = _carried(frames[: middles[-1] + 1]), _carried(frames[middles[0] :][::-1])
    return any(_is_blend(_band_pass(frames[at]), early[at], late[last - at]) for at in middles)


def _carried(frames: list[Grey]) -> list[BandPassed]:
    """The `_band_pass` of the first as each would show it, with NaN where it would not."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    grid = np.dstack(list(np.indices(frames[0].shape, np.float32)[::-1]))
    first, origins = _band_pass(frames[0]), [grid]
    for before, after in pairwise(frames):
        origins.append(_sampled(origins[-1], grid + flow.calc(after, before, None)))  # type: ignore[call-overload]
    return [_sampled(first, each) for each in origins]


def _sampled(values: np.ndarray, at: Float32[np.ndarray, "height width 2"]) -> np.ndarray:
    x, y = cv2.split(np.nan_to_num(at, nan=-9))
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderValue=(np.nan, np.nan))


def _is_blend(blend: BandPassed, one: BandPassed, other: BandPassed) -> bool:
    is_shared = np.isfinite(one + other)
    if is_shared.mean() < MIN_SHARED_AREA:
        return False
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.corrcoef([each[is_shared] for each in (blend, one, other)])
    if not (r[0, 1:].min() > MIN_BLEND_CORRELATION and r[1, 2] < MAX_ENDS_CORRELATION):
        return False
    blend, one, other = (np.where(is_shared, each, 0) for each in (blend, one, other))
    presence = np.minimum(_local_correlation(blend, one), _local_correlation(blend, other))
    is_doubled = presence - np.maximum(_local_correlation(one, other), 0) > MIN_DOUBLING
    return bool(is_doubled[is_shared].mean() > MIN_DOUBLED_AREA)


def _local_correlation(one: BandPassed, other: BandPassed) -> BandPassed:
    """Their correlation around each pixel; near 0 where either is flat."""
    both, first, second = (cv2.blur(each, _WINDOW) for each in (one * other, one**2, other**2))
    return both / np.sqrt(np.maximum(first * second, 1e-4))


def _band_pass(frame: Grey) -> BandPassed:
    fine, coarse = (cv2.GaussianBlur(frame.astype(np.float32), (0, 0), s) for s in _SIGMAS)
    return fine - coarse
