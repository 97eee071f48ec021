"""Choosing the frames that are worth adjusting."""

import numpy as np
from jaxtyping import Bool, Int
from scipy.ndimage import grey_closing

from annotate.geometry.tracking.table import Tracks, evenly_spaced

_MAX_MOTION, _SPARSE_MOTION = 0.04, 0.12  # Of the image's longer side.
_MIN_SHARED, _SPARSE_SHARED = 0.7, 0.55
_AMPLE_TRACKS = 120
_MIN_KEYFRAMES = 12
_PLACE_SHARED = 0.4
_MIN_REVISITED = 10
# A blank frame has this few tracks, and under this share of what the frames around it have.
_BLANK_TRACKS, _BLANK_SHARE = 40, 0.25
_USABLE_TRACKS = 12
_MAX_BLANK_RUN = 2


def choose_keyframes(tracks: Tracks, *, sparse: bool = False) -> Int[np.ndarray, "keyframe"]:
    """The first frame, the last, and one whenever the picture has moved or many tracks are lost.

    A long path needs only `sparse` ones to find its shape.
    """
    frames = np.flatnonzero(~blank_frames(tracks))
    usable = tracks if len(frames) == tracks.frame_count else tracks.in_frames(frames)
    keyframes = _spaced(usable, _SPARSE_MOTION, _SPARSE_SHARED) if sparse else np.zeros(0, int)
    if len(keyframes) < _MIN_KEYFRAMES:
        keyframes = _spaced(usable, _MAX_MOTION, _MIN_SHARED)
    if len(keyframes) < _MIN_KEYFRAMES:
        keyframes = np.union1d(keyframes, evenly_spaced(len(frames), _MIN_KEYFRAMES))
    return frames[np.union1d(keyframes, _revisits(usable))]


def choose_places(tracks: Tracks) -> list[int]:
    """Few frames that between them show all that was seen: a new one when half the view is new."""
    counts, places = np.diff(tracks.frame_starts), [0]
    for frame in range(1, tracks.frame_count - 1):
        if len(tracks.shared_rows(places[-1], frame + 1)[0]) <= _PLACE_SHARED * counts[places[-1]]:
            places.append(frame)
    return sorted({*places, tracks.frame_count - 1})


def blank_frames(tracks: Tracks) -> Bool[np.ndarray, "frame"]:
    """The single frames, or pairs, that show next to nothing among frames that show much."""
    counts = np.diff(tracks.frame_starts)
    # Closing fills every dip that is shorter than the window.
    padded = np.pad(counts, _MAX_BLANK_RUN, constant_values=int(np.median(counts)))
    around = grey_closing(padded, _MAX_BLANK_RUN + 1)[_MAX_BLANK_RUN:-_MAX_BLANK_RUN]
    is_blank = counts < np.minimum(_BLANK_TRACKS, _BLANK_SHARE * around)
    others = np.flatnonzero(~is_blank)
    for frame in np.flatnonzero(is_blank & (counts >= _USABLE_TRACKS)):
        # After a wide step a frame has few tracks too, but its neighbours share even fewer.
        later = np.searchsorted(others, frame).clip(1, len(others) - 1)
        is_inside = others[0] < frame < others[-1]
        shared = len(tracks.shared_rows(*others[[later - 1, later]])[0]) if is_inside else 0
        is_blank[frame] = counts[frame] < _BLANK_SHARE * shared
    return is_blank & (len(others) >= 2)


def _revisits(tracks: Tracks) -> Int[np.ndarray, "keyframe"]:
    """The frames that see tracks which neither neighbour does, as at the ends of a loop."""
    cells = np.sort(tracks.track * (tracks.frame_count + 1) + tracks.frame)
    is_gap = np.diff(cells, prepend=-2, append=-2) != 1
    lone = cells[is_gap[:-1] & is_gap[1:]] % (tracks.frame_count + 1)
    return np.flatnonzero(np.bincount(lone) >= _MIN_REVISITED)


def _spaced(tracks: Tracks, max_motion: float, min_shared: float) -> Int[np.ndarray, "keyframe"]:
    counts = np.diff(tracks.frame_starts)
    needed = np.maximum(min_shared * counts, np.minimum(_MIN_SHARED * counts, _AMPLE_TRACKS))
    keyframes = [0]
    for frame in range(1, tracks.frame_count - 1):
        before, after = tracks.matches(keyframes[-1], frame + 1)
        if len(before) <= needed[keyframes[-1]] or np.median(
            np.linalg.norm(after - before, axis=1)
        ) > max_motion * max(tracks.size):
            keyframes.append(frame)
    return np.unique([*keyframes, tracks.frame_count - 1])
