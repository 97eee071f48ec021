"""Finding where one shot is blended into the next."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from jaxtyping import Float

from annotate.planning.shots.blends import shows_a_blend
from annotate.planning.shots.changes import Changes
from annotate.planning.shots.cuts import Read
from annotate.planning.shots.frame_matching import View, have_like_colours, is_one_scene
from clipset.video.display import Image
from clipset.video.media import Times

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
    images = iter(read([frame for _, suspect in suspects for frame in suspect.tolist()]))
    dissolves = []
    for shot, suspect in suspects:
        if _is_dissolve(list(islice(images, len(suspect)))):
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


def _is_dissolve(images: list[Image]) -> bool:
    first, last = View(images[0]), View(images[-1])
    if have_like_colours(first, last):
        return False
    # Nearer the middle each picture is still the stronger, and less of it has left the frame.
    margin = len(images) // 5
    return shows_a_blend(images[margin : len(images) - margin]) and not is_one_scene(first, last)
