"""Choosing the frames that are worth adjusting."""

import numpy as np
from jaxtyping import Int

from annotate.geometry.tracking.table import Tracks, evenly_spaced

_MAX_MOTION = 0.04  # Of the image's longer side.
_MIN_SHARED = 0.7
_MIN_KEYFRAMES = 12


def choose_keyframes(tracks: Tracks) -> Int[np.ndarray, "keyframe"]:
    """The first frame, the last, and one whenever the picture has moved or many tracks are lost."""
    keyframes = _spaced(tracks, _MAX_MOTION * max(tracks.size))
    if len(keyframes) >= _MIN_KEYFRAMES:
        return keyframes
    return np.union1d(keyframes, evenly_spaced(tracks.frame_count, _MIN_KEYFRAMES))


def _spaced(tracks: Tracks, max_motion: float) -> Int[np.ndarray, "keyframe"]:
    counts = np.diff(tracks.frame_starts)
    keyframes = [0]
    for frame in range(1, tracks.frame_count - 1):
        before, after = tracks.matches(keyframes[-1], frame + 1)
        if (
            len(before) <= _MIN_SHARED * counts[keyframes[-1]]
            or np.median(np.linalg.norm(after - before, axis=1)) > max_motion
        ):
            keyframes.append(frame)
    return np.unique([*keyframes, tracks.frame_count - 1])
