"""Finding where one shot of a video ends and the next begins."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np
from jaxtyping import Float

from annotate.planning.shots.frame_matching import features_of, is_one_scene
from clipset.video.display import Image

SEARCH_SIZE = 64
"""The long side at which every frame is compared with the one before."""
CONFIRM_SIZE = 480
"""The long side at which a suspected cut is looked at."""

# A change is suspect if it is twice its neighbours' and visible, or large whatever they are.
SPIKE_RATIO, VISIBLE_CHANGE, LARGE_CHANGE = 2.0, 6.0, 35.0
NEIGHBOURS = 4
# Less deviation than this, in grey levels, leaves nothing to track.
MIN_CONTRAST = 5.0


def is_blank(image: Image) -> bool:
    """Whether it is of one colour, as in the middle of a fade."""
    return bool(cv2.meanStdDev(image)[1].max() < MIN_CONTRAST)


def change(before: Image, after: Image) -> float:
    """The mean absolute difference, in grey levels."""
    return cv2.norm(before, after, cv2.NORM_L1) / before.size


def find_cuts(
    changes: Float[np.ndarray, "frame"], read: Callable[[list[int]], Iterable[Image]]
) -> list[int]:
    """The frames that begin a new shot, given each one's `change` from the one before.

    A flash or a jerk changes the picture as much as a cut does, so a cut must also break the
    scene's geometry. `read` gives frames by number, at `CONFIRM_SIZE`.
    """
    suspects = {frame for frame in range(1, len(changes)) if _is_suspect(changes, frame)}
    needed = sorted(suspects | {frame - 1 for frame in suspects})
    return list(_confirmed(suspects, zip(needed, read(needed), strict=True)))


def _is_suspect(changes: Float[np.ndarray, "frame"], frame: int) -> bool:
    if not VISIBLE_CHANGE < changes[frame] < LARGE_CHANGE:
        return bool(changes[frame] >= LARGE_CHANGE)
    sides = changes[max(1, frame - NEIGHBOURS) : frame], changes[frame + 1 : frame + 1 + NEIGHBOURS]
    usual = max((np.median(side) for side in sides if len(side)), default=0.0)
    return bool(changes[frame] > SPIKE_RATIO * usual)


def _confirmed(suspects: set[int], frames: Iterable[tuple[int, Image]]) -> Iterator[int]:
    previous = None
    for number, image in frames:
        features = features_of(image)
        if number in suspects and previous is not None and not is_one_scene(previous, features):
            yield number
        previous = features
