"""Finding a network's gross failures in a chunk, and mending those that the tracks can."""

from dataclasses import replace

import numpy as np

from annotate.geometry.chunk_cameras import KnownIntrinsics, estimate_cameras
from annotate.geometry.interface import GeometryError
from annotate.geometry.prediction.model import SIDE, Prediction
from annotate.geometry.prediction.overlap import (
    SmallMaps,
    picture_errors,
    rescaled,
    without_flicker,
)
from annotate.geometry.prediction.transfer import MIN_MATCHES, Transfer
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import pixel_centres
from clipset.images import resize

# Adjustment mends smaller errors: this share of the longer side, and this share of the parallax.
_GROSS_ERROR, _GROSS_PARALLAX_ERROR = 0.05, 0.3
_GROSS_LOG_RATIO = np.log(1.25)
_MIN_IN_VIEW = 0.02
# Frames further apart than this share of the depth see other sides of things.
_MAX_BASELINE = 0.5
# Joined by right cameras, two frames are no less alike than they are unmoved, but for noise.
_UNLIKE_FACTOR, _UNLIKE_LEVELS = 1.5, 2.0
_MAX_DROPPED_IN_A_ROW = 2
_MIN_KEPT = 0.7


def vet_prediction(
    prediction: Prediction, tracks: Tracks, intrinsics: KnownIntrinsics
) -> Prediction:
    """Without the keyframes that their neighbours contradict, and without flicker.

    Where the network contradicts itself or the tracks for longer, the chunk takes the cameras of
    the tracks alone. Raises `GeometryError` if there are none, or if the depth does not fit them.
    """
    try:
        sound = _without_strays(prediction, tracks)
    except GeometryError as failure:
        try:
            mended = _with_tracked_cameras(prediction, tracks, intrinsics)
            sound = _without_strays(mended, tracks)
        except GeometryError:
            raise failure from None
    return replace(sound, depth=without_flicker(sound.depth, *sound.key_cameras))


def _without_strays(prediction: Prediction, tracks: Tracks) -> Prediction:
    judge, count = _Judge(prediction, tracks), len(prediction.keyframes)
    objection = None
    for first in range(min(count, _MAX_DROPPED_IN_A_ROW + 1)):
        kept = [first]
        for index in range(first + 1, count):
            if index - kept[-1] > _MAX_DROPPED_IN_A_ROW + 1:
                break
            if not (fault := judge.fault(kept[-1], index)):
                kept.append(index)
            elif not objection:
                objection = f"{fault}, at frame {prediction.keyframes[index]} of a chunk"
        if count - 1 - kept[-1] <= _MAX_DROPPED_IN_A_ROW and len(kept) >= _MIN_KEPT * count:
            return prediction.only(np.array(kept))
    raise GeometryError(objection)


class _Judge:
    def __init__(self, prediction: Prediction, tracks: Tracks) -> None:
        self._prediction, self._tracks = prediction, tracks
        self._maps = _small_maps(prediction)

    def fault(self, first: int, second: int) -> str | None:
        """What speaks against the network's step between two of its keyframes, if anything."""
        overlap = self._maps.overlap(first, second)
        carried = Transfer(self._prediction, self._tracks, first, second)
        is_tracked = len(carried.track) >= MIN_MATCHES
        if is_tracked:
            excess = carried.lower_quartile(
                carried.error - _GROSS_PARALLAX_ERROR * carried.parallax
            )
            if excess > _GROSS_ERROR * max(self._tracks.size) and not carried.is_misleading():
                return "the network's cameras miss the tracked features"
        if overlap.in_view < _MIN_IN_VIEW:
            return "the network's cameras share no view, as at a cut"
        if overlap.baseline <= _MAX_BASELINE:
            if abs(overlap.log_scale) > _GROSS_LOG_RATIO:
                return "the scale of the network's depth jumps"
            if overlap.misfit > _GROSS_LOG_RATIO:
                return "the network's depth disagrees between frames"
        if not is_tracked and (pictures := self._prediction.pictures) is not None:
            ways = self._maps.way(first, second), pixel_centres(SIDE, SIDE)
            joined, unmoved = picture_errors(pictures[[first, second]], *ways)
            if joined > _UNLIKE_FACTOR * unmoved + _UNLIKE_LEVELS:
                return "the network's cameras do not fit the pictures"
        return None


def _with_tracked_cameras(
    prediction: Prediction, tracks: Tracks, intrinsics: KnownIntrinsics
) -> Prediction:
    """The network's depth, with each frame's scale fitted to the cameras of the tracks."""
    sparse = estimate_cameras(tracks, intrinsics)
    moved = replace(
        prediction, camera_from_world=sparse.camera_from_world, intrinsics=sparse.intrinsics
    )
    if not sparse.has_parallax:
        jumps = [step.log_scale for step in _small_maps(moved).steps()]
        return replace(moved, depth=rescaled(moved.depth, -np.cumsum([0, *jumps])))
    measured, log_factors = [], []
    for frame, dense in zip(moved.keyframes, moved.depth, strict=True):
        wanted = sparse.depth[frame]
        given = resize(dense, *wanted.shape, nearest=True)
        if (both := (wanted > 0) & (given > 0)).sum() >= MIN_MATCHES:
            measured.append(frame)
            log_factors.append(np.median(np.log(wanted[both] / given[both])))
    if not measured:
        raise GeometryError("no tracked feature has a depth")
    return replace(
        moved, depth=rescaled(moved.depth, np.interp(moved.keyframes, measured, log_factors))
    )


def _small_maps(prediction: Prediction) -> SmallMaps:
    return SmallMaps(prediction.depth, *prediction.key_cameras)
