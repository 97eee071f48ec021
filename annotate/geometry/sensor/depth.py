"""A sensor's depth for every frame of a chunk, in the clip's unit, with masks."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.sensor.recording import Recording
from annotate.geometry.solution import Solution
from annotate.geometry.stereo import DenseMaps, find_masks, interpolate_depth
from clipset.images import resize
from clipset.masks import MaskLabel
from clipset.stereo.reprojection import FloatMap

# Of depth that was carried over from other frames, as a share of what it had there.
CARRIED_CONFIDENCE = 0.5
_MASK_SHORT_SIDE = 256


def sensor_maps(
    frames: Frames, recording: Recording, solution: Solution, chunk: range, owned: range
) -> DenseMaps:
    """For the `owned` frames. `frames` are the whole chunk's, undistorted.

    A frame without a map gets the still scene from its neighbours. What moves keeps its depth
    wherever it was measured.
    """
    own = slice(owned.start - chunk.start, owned.stop - chunk.start)
    views = solution.camera_from_world[chunk], solution.intrinsics[chunk]
    is_carried = ~np.isin(owned, recording.measured(owned))
    measured = recording.measured(chunk if is_carried.any() else owned)
    depth, confidence = np.zeros((2, len(measured or owned), *recording.shape), np.float32)
    for index, frame in enumerate(measured):
        depth[index], confidence[index] = recording.maps(frame, solution)
    depth /= solution.scores["metres_per_unit"]
    if measured and is_carried.any():
        keyframes, wanted = np.subtract(measured, chunk.start), range(own.start, own.stop)
        depth, confidence = interpolate_depth(frames, *views, keyframes, depth, confidence, wanted)

    masks = find_masks(frames[own], views[0][own], views[1][own], _without_holes(depth))
    masks = np.array([resize(labels, *recording.shape, nearest=True) for labels in masks])
    for index in np.flatnonzero(is_carried).tolist():
        is_still = masks[index] == MaskLabel.STATIC
        depth[index] *= is_still
        confidence[index] *= is_still * np.float32(CARRIED_CONFIDENCE)
    masks[(masks == MaskLabel.SKY) & (depth > 0)] = MaskLabel.STATIC  # No sensor reaches the sky.
    return DenseMaps(depth, confidence, masks)


def _without_holes(depth: DepthMaps) -> DepthMaps:
    """Smaller, and filled from the nearest pixel: a hole would count as far away, and so move."""
    shrink = min(1.0, _MASK_SHORT_SIDE / min(depth.shape[1:]))
    height, width = (round(shrink * side) for side in depth.shape[1:])

    def filled(own: FloatMap) -> FloatMap:
        if own.all() or not own.any():
            return own
        return own[*distance_transform_edt(own == 0, return_distances=False, return_indices=True)]

    return np.array([filled(resize(own, height, width, nearest=True)) for own in depth])
