"""Finding where one shot is blended into the next."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from jaxtyping import Float, Float32

from annotate.geometry.sift import SiftFeatures
from annotate.planning.shots.changes import Changes
from annotate.planning.shots.cuts import Read
from annotate.planning.shots.frame_matching import View, have_like_colours, is_one_scene
from clipset.video.display import Image
from clipset.video.media import Times

BandPassed = Float32[np.ndarray, "height width"]

# Frames from a dissolve's middle to its end: up to about two seconds in all at 30 fps.
HALF_LENGTHS = (2, 3, 4, 6, 8, 11, 15, 20, 27, 36)
# An even blend of unrelated pictures has half their mean `detail`.
BLEND_DETAIL, SUSPECT_DETAIL = 0.5, 0.7
# A blend goes from one picture to the other by small steps, in grey levels.
MAX_STEP = 30.0
# An even blend also has half their variance, which blur and most bare walls do not take away.
MAX_VARIANCE = 0.9
# Of stretches that dip alike, the shorter is taken: this much for each doubling.
LENGTH_COST = 0.03
# Each picture correlates with an even blend at 0.7, less what motion takes, and not with the other.
MIN_BLEND_CORRELATION, MAX_ENDS_CORRELATION = 0.3, 0.15
MIN_SHARED_AREA = 0.3
# Lamps that take turns also add up to a blend, but each spot of it shows just one of the pictures.
MIN_DOUBLED_AREA, MIN_DOUBLING = 0.15, 0.3
_WINDOW = (41, 41)
# A blend spoils descriptors. Wrong matches do no harm, as the pixels have the last word.
_MATCH_RATIO = 0.9
# Where a suspect is looked at: its ends, and three frames between.
_SAMPLES = (0.0, 0.35, 0.5, 0.65, 1.0)
# Of the band-pass, in pixels. Coarse enough to outlast parallax, fine enough to tell scenes apart.
_SIGMAS = (2.0, 8.0)


def detail(image: Image) -> float:
    """The mean squared difference between neighbouring pixels."""
    across = cv2.norm(image[:, 1:], image[:, :-1], cv2.NORM_L2SQR)
    return (across + cv2.norm(image[1:], image[:-1], cv2.NORM_L2SQR)) / image.size


def find_dissolves(
    details: Float[np.ndarray, "frame"],
    changes: Changes,
    shots: list[Times],
    read: Read,
) -> list[range]:
    """The frames of each dissolve within `shots`, and some beside it, given each one's `detail`.

    Blur or a bare wall costs as much detail, so a frame must also show both of its ends at once.
    """
    differences, contrasts = changes.differences, changes.contrasts
    suspects = [
        (shot, suspect)
        for shot in shots
        for suspect in _suspects(details, shot)
        if np.median(differences[suspect]) < MAX_STEP and _dips_in_contrast(contrasts[suspect])
    ]
    samples = [
        sorted({each[round(share * (len(each) - 1))] for share in _SAMPLES}) for _, each in suspects
    ]
    images = iter(read([frame for frames in samples for frame in frames]))
    dissolves = []
    for (shot, suspect), frames in zip(suspects, samples, strict=True):
        if _is_dissolve(list(map(View, islice(images, len(frames))))):
            # The dip lies nearer the plainer shot. A lost frame costs less than a ghost in one.
            margin = len(suspect) // 4
            start, stop = suspect[0] - margin, suspect[-1] + margin
            dissolves.append(range(max(shot[0], start), min(shot[-1], stop) + 1))
    return dissolves


def _suspects(details: Float[np.ndarray, "frame"], shot: Times) -> list[Times]:
    """Stretches that dip in detail as a blend does, in order. None overlaps another."""
    own = details[shot]
    dips = [dip for half in HALF_LENGTHS if 2 * half < len(own) for dip in _dips(own, half)]
    is_taken, suspects = np.zeros(len(own), bool), []
    for _, middle, half in sorted(dips):
        reach = half + half // 4 + 1  # The ends of a blend are too faint to measure.
        start, stop = max(0, middle - reach), min(len(own), middle + reach + 1)
        if not is_taken[start:stop].any():
            is_taken[start:stop] = True
            suspects.append(shot[start:stop])
    return sorted(suspects, key=lambda suspect: suspect[0])


def _dips(details: Float[np.ndarray, "frame"], half: int) -> Iterator[tuple[float, int, int]]:
    ends = (details[: -2 * half] + details[2 * half :]) / 2
    shares = details[half:-half] / np.maximum(ends, 1e-6)
    for start in np.flatnonzero(shares < SUSPECT_DETAIL).tolist():
        yield abs(shares[start] - BLEND_DETAIL) + LENGTH_COST * np.log2(half), start + half, half


def _dips_in_contrast(contrasts: Float[np.ndarray, "frame"]) -> bool:
    variances, third = np.square(contrasts), len(contrasts) // 3
    return bool(variances[third:-third].mean() < MAX_VARIANCE * variances[[0, -1]].mean())


def _is_dissolve(views: list[View]) -> bool:
    first, *middles, last = views
    if have_like_colours(first, last) or is_one_scene(first, last):
        return False
    return any(_is_blend(first.features, middle.features, last.features) for middle in middles)


def _is_blend(first: SiftFeatures, middle: SiftFeatures, last: SiftFeatures) -> bool:
    """Whether two unlike pictures lie in the same part of `middle`. In a pan they lie apart."""
    one = _warped_onto(first, middle)
    if one is None or (other := _warped_onto(last, middle)) is None:
        return False
    is_shared = np.isfinite(one + other)
    if is_shared.mean() < MIN_SHARED_AREA:
        return False
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.corrcoef([each[is_shared] for each in (_band_pass(middle), one, other)])
    if not (r[0, 1:].min() > MIN_BLEND_CORRELATION and r[1, 2] < MAX_ENDS_CORRELATION):
        return False
    blend, one, other = (np.where(is_shared, each, 0) for each in (_band_pass(middle), one, other))
    presence = np.minimum(_local_correlation(blend, one), _local_correlation(blend, other))
    is_doubled = presence - np.maximum(_local_correlation(one, other), 0) > MIN_DOUBLING
    return bool(is_doubled[is_shared].mean() > MIN_DOUBLED_AREA)


def _local_correlation(one: BandPassed, other: BandPassed) -> BandPassed:
    """Their correlation around each pixel; near 0 where either is flat."""
    both, first, second = (cv2.blur(each, _WINDOW) for each in (one * other, one**2, other**2))
    return both / np.sqrt(np.maximum(first * second, 1e-4))


def _warped_onto(source: SiftFeatures, target: SiftFeatures) -> BandPassed | None:
    """The `_band_pass` of `source` as `target` would show it, with NaN where it would not."""
    matched = source.match(target, _MATCH_RATIO)
    if not len(matched[0]):
        return None
    target_from_source, _ = cv2.findHomography(*matched, cv2.USAC_DEFAULT, 4.0, maxIters=20_000)
    if target_from_source is None:
        return None
    size, nearest = target.image.shape[::-1], cv2.INTER_NEAREST
    return cv2.warpPerspective(
        _band_pass(source), target_from_source, size, flags=nearest, borderValue=(np.nan,)
    )


def _band_pass(frame: SiftFeatures) -> BandPassed:
    fine, coarse = (cv2.GaussianBlur(frame.image.astype(np.float32), (0, 0), s) for s in _SIGMAS)
    return fine - coarse
