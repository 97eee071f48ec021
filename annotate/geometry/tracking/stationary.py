"""Deciding whether tracks that stay on their pixel show the scene or are fixed to the screen."""

import numpy as np
from jaxtyping import Bool

from annotate.geometry.tracking.table import Tracks, is_widespread, region_count, region_of

# Mean displacements, in pixels: of the scene under a fixed camera, and of an overlay.
_SCENE_PIXELS, _OVERLAY_PIXELS = 0.5, 0.7
_MOVING_PIXELS = 5.0
_NOISE_PIXELS, _CLEAR_STEP_PIXELS = 0.1, 1.0
# In fewer frames, much of the picture stays put under a slow camera too.
_MIN_FRAMES = 12
_LONG_SHARE, _MIN_LONG_TRACKS, _MIN_LONG_REGIONS = 0.8, 12, 3


def scene_tracks(tracks: Tracks, edges_stay: bool) -> Tracks:
    """The tracks on the scene. `edges_stay` says that the whole picture's edges keep their place.

    Under a fixed camera they are the stationary ones, since a solver would take whatever is carried
    past for parallax. Otherwise a track that stays while the picture moves is on a brief caption.
    """
    if not len(tracks):
        return tracks
    displacement = tracks.mean_by_track(tracks.displacement)
    if edges_stay and _is_camera_fixed(tracks, is_stationary := displacement < _SCENE_PIXELS):
        return tracks.only(is_stationary)
    # Motion is summed over steps: where the scene moves its tracks are young, and a logo's are old.
    moved = np.cumsum([0, *(_picture_step(tracks, i) for i in range(1, tracks.frame_count))])
    first_frame = tracks.frame[tracks.first_rows[tracks.track]]
    expected = tracks.mean_by_track(moved[tracks.frame] - moved[first_frame])
    return tracks.only((displacement > _OVERLAY_PIXELS) | (expected < _MOVING_PIXELS))


def _is_camera_fixed(tracks: Tracks, is_stationary: Bool[np.ndarray, "track"]) -> bool:
    """Whether long tracks stay put in several places, and less than half of any frame moves."""
    region = region_of(tracks.pixels, tracks.size)
    is_long = is_stationary & (tracks.lengths >= _LONG_SHARE * tracks.frame_count)
    places = region[tracks.first_rows[is_long]]
    has_moved = tracks.displacement > _MOVING_PIXELS
    is_moving = np.zeros((tracks.frame_count, region.max() + 1), bool)
    is_moving[tracks.frame[has_moved], region[has_moved]] = True
    return (
        tracks.frame_count >= _MIN_FRAMES
        and len(places) >= _MIN_LONG_TRACKS
        and len(set(places)) >= _MIN_LONG_REGIONS
        and 2 * is_moving.sum(axis=1).max() < region_count(tracks.size)
    )


def _picture_step(tracks: Tracks, frame: int) -> float:
    """How many pixels the picture has moved since the frame before."""
    before, after = tracks.matches(frame - 1, frame)
    if not len(before):
        return 0.0
    steps, region = np.linalg.norm(after - before, axis=1), region_of(before, tracks.size)
    if is_widespread(region, steps > _CLEAR_STEP_PIXELS, share=0.6):
        steps = steps[steps > _CLEAR_STEP_PIXELS]
    return max(float(np.median(steps)) - _NOISE_PIXELS, 0.0)
