"""Choosing the frames that are worth adjusting."""

import numpy as np
from jaxtyping import Bool, Int
from scipy.ndimage import grey_closing

from annotate.geometry.tracking.table import Tracks, evenly_spaced

_MAX_MOTION = 0.04  # Of the image's longer side.
_MIN_SHARED = 0.7
_MIN_KEYFRAMES = 12
# A blank frame has this few tracks, and under this share of what the frames around it have.
_BLANK_TRACKS, _BLANK_SHARE = 40, 0.25
_MAX_BLANK_RUN = 2


def choose_keyframes(tracks: Tracks) -> Int[np.ndarray, "keyframe"]:
    """The first frame, the last, and one whenever the picture has moved or many tracks are lost."""
    frames = np.flatnonzero(~blank_frames(tracks))
    usable = tracks if len(frames) == tracks.frame_count else tracks.in_frames(frames)
    keyframes = _spaced(usable, _MAX_MOTION * max(tracks.size))
    if len(keyframes) < _MIN_KEYFRAMES:
        keyframes = np.union1d(keyframes, evenly_spaced(len(frames), _MIN_KEYFRAMES))
    return frames[keyframes]


def blank_frames(tracks: Tracks) -> Bool[np.ndarray, "frame"]:
    """The single frames, or pairs, that show next to nothing among frames that show much."""
    counts = np.diff(tracks.frame_starts)
    # Closing fills every dip that is shorter than the window.
    padded = np.pad(counts, _MAX_BLANK_RUN, constant_values=int(np.median(counts)))
    around = grey_closing(padded, _MAX_BLANK_RUN + 1)[_MAX_BLANK_RUN:-_MAX_BLANK_RUN]
    is_blank = counts < np.minimum(_BLANK_TRACKS, _BLANK_SHARE * around)
    return is_blank & (np.count_nonzero(~is_blank) >= 2)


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
