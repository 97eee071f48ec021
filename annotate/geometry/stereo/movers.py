"""Finding what moves, from evidence that is gathered along its path and across its body.

Something that moves in step with the camera looks, for a while, like a still thing at another
depth. It gives itself away only now and then, and only where it has texture.
"""

import cv2
import numpy as np
from jaxtyping import Bool, Float32

from annotate.geometry.image_ops import Grey, Image, Mask, colour_change, density, dilate
from annotate.geometry.reprojection import FloatMap, PosedImages
from annotate.geometry.stereo import semi_global
from annotate.geometry.stereo.fusion import Surface
from annotate.geometry.stereo.tidy import depth_edges

Evidence = Float32[np.ndarray, "frame height width"]

# A match says less than a mismatch, as it may be a match at a false depth.
MATCH_WEIGHT = 0.3
# Evidence keeps this share of its weight from one frame to the next, if the flow between them
# explains the brightness to within these grey levels.
MEMORY = 0.93
MAXW = 0.75
FLOW_TOLERANCE = 12
# Mismatches count where they fill this share of a window: thin ones are just misplaced edges.
WINDOW = 7
MIN_DENSITY = 0.6
CLEAR_MISMATCH = 0.3
# The costs of the outline: of certain evidence, of calling a pixel moving, and of a plain border.
EVIDENCE_COST = 40
MOVING_COST = 3
BORDER_COST = 95
# A region is plain if under this share of it changes colour by this many levels.
MIN_TEXTURED = 0.2
TEXTURE = 8
# A piece cut off by steps of this factor in depth moves as a whole if this much of it does.
DEPTH_EDGE = 1.15
BODY_SHARE = 0.3
# OpenCV's optical flow needs this many pixels each way.
MIN_FLOW_SIDE = 32


def contradicted(evidence: FloatMap) -> Mask:
    """Where a frame's depth is plainly wrong, whether or not anything moves there."""
    return dilate(density(evidence > CLEAR_MISMATCH, WINDOW) > MIN_DENSITY, WINDOW // 2)


def find_movers(
    evidence: Evidence, surfaces: list[Surface], views: PosedImages
) -> Bool[np.ndarray, "frame height width"]:
    """`evidence` is each frame's `mismatch`."""
    if not any(contradicted(own).any() for own in evidence):
        return np.zeros(evidence.shape, bool)
    gathered = np.maximum(evidence, MATCH_WEIGHT * evidence)
    if min(views.height, views.width) >= MIN_FLOW_SIDE:
        forwards = _along_flow(gathered, views.greys)
        gathered = _along_flow(gathered[::-1], views.greys[::-1])[::-1]
        gathered = MAXW * np.maximum(forwards, gathered) + (1 - MAXW) * np.minimum(forwards, gathered)
    outlined = map(_outlined, gathered, views.images)
    return np.array(list(map(_whole_bodies, outlined, surfaces)))


def _along_flow(evidence: Evidence, greys: list[Grey]) -> Evidence:
    """The running mean of the evidence on each thing, as it moves through the frames."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    pixels = np.dstack(np.indices(greys[0].shape, np.float32)[::-1])
    means, weight = evidence.copy(), np.ones_like(evidence[0])
    for frame in range(1, len(greys)):
        x, y = cv2.split(pixels + flow.calc(greys[frame], greys[frame - 1], None))  # type: ignore[call-overload]
        before, mean, weight = (
            cv2.remap(values, x, y, cv2.INTER_LINEAR)
            for values in (greys[frame - 1], means[frame - 1], weight)
        )
        followed = cv2.blur(cv2.absdiff(before, greys[frame]), (3, 3)) < FLOW_TOLERANCE
        weight = MEMORY * weight * followed + 1
        means[frame] = mean + (evidence[frame] - mean) / weight
    return means


def _outlined(evidence: FloatMap, image: Image) -> Mask:
    """Regions that follow the image's edges, and take in the plain parts that have no evidence."""
    margin = EVIDENCE_COST * cv2.medianBlur(evidence, 5) - MOVING_COST
    if margin.max() <= 0:
        return margin > 0
    costs = np.stack([margin, -margin], axis=1).clip(0).astype(np.uint8)
    totals = semi_global.aggregate(costs, image, BORDER_COST)
    moving = totals[:, 1] < totals[:, 0]
    return density(moving, WINDOW) > 0.5


def without_walls(moving: Mask, image: Image) -> Mask:
    """A plain wall that passes close by is contradicted too, as its depth was a wrong guess."""
    if not moving.any():
        return moving
    count, regions = cv2.connectedComponents(moving.view(np.uint8))
    inside = ~dilate(~moving, 2)
    textured = np.bincount(regions[inside & (colour_change(image) > TEXTURE)], minlength=count)
    is_plain = textured <= MIN_TEXTURED * np.bincount(regions[inside], minlength=count)
    at_rim = np.isin(np.arange(count), np.r_[regions[[0, -1]].ravel(), regions[:, [0, -1]].ravel()])
    return moving & ~(is_plain & at_rim)[np.asarray(regions)]


def _whole_bodies(moving: Mask, surface: Surface) -> Mask:
    """`moving` with the rest of each piece that a false depth has left hanging in the air."""
    if not moving.any():
        return moving
    joined = ~depth_edges(surface.inverse_depth, DEPTH_EDGE)
    count, pieces = cv2.connectedComponents(joined.view(np.uint8), connectivity=4)
    sizes = np.bincount(pieces.ravel(), minlength=count)
    moves = np.bincount(pieces[moving], minlength=count) > BODY_SHARE * sizes
    # The first piece is the edges, and the largest is the scene.
    sizes[0] = 0
    moves[[0, sizes.argmax()]] = False
    return moving | dilate(moves[np.asarray(pieces)], 1)
