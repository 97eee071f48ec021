"""Cameras for frames that show too little, such as a flash, from those of their neighbours."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.model import CameraSet
from clipset.cameras import rotation_angle

PerFrame = Bool[np.ndarray, "frame"]

# Between two views that differ by more, a camera may have been anywhere.
_MAX_DEGREES = 10.0


def interpolated(views: CameraSet, is_blank: PerFrame) -> CameraSet:
    """`views` with the blank frames on a steady course through the two nearest others."""
    if not is_blank.any():
        return views
    before, after, share = _neighbours(is_blank)
    turn = Rotation.from_matrix(views.rotation[after] @ views.rotation[before].transpose(0, 2, 1))
    placed = replace(
        views,
        rotation=Rotation.from_rotvec(turn.as_rotvec() * share).as_matrix()
        @ views.rotation[before],
        centre=views.centre[before] + share * (views.centre[after] - views.centre[before]),
        focal=views.focal[before] + share * (views.focal[after] - views.focal[before]),
    )
    return views.with_frames(np.flatnonzero(is_blank), placed)


def is_bridged(views: CameraSet, is_blank: PerFrame) -> PerFrame:
    """The blank frames whose neighbours are so close that their cameras say where it was."""
    is_close = is_blank.copy()
    if is_blank.any():
        before, after, share = _neighbours(is_blank)
        turn = rotation_angle(views.rotation[after] @ views.rotation[before].transpose(0, 2, 1))
        # The scene is about one unit away, so a distance is an angle too.
        change = turn + np.linalg.norm(views.centre[after] - views.centre[before], axis=1)
        reach = np.maximum(2 * np.abs(share[:, 0] - 0.5), 1)
        is_close[is_blank] = np.degrees(change * reach) < _MAX_DEGREES
    return is_close


def _neighbours(
    is_blank: PerFrame,
) -> tuple[Int[np.ndarray, "blank"], Int[np.ndarray, "blank"], Float[np.ndarray, "blank 1"]]:
    """For each blank frame two others, and how far it is on the way from one to the other."""
    blank, seen = np.flatnonzero(is_blank), np.flatnonzero(~is_blank)
    later = np.searchsorted(seen, blank).clip(1, len(seen) - 1)
    before, after = seen[later - 1], seen[later]
    return before, after, ((blank - before) / (after - before))[:, None]
