"""Finding what moves, from evidence that is gathered along its path and across its body.

Something that moves in step with the camera looks, for a while, like a still thing at another
depth. It gives itself away only now and then, and only where it has texture.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float32
from scipy import ndimage

from annotate.geometry.interface import Sightings
from annotate.geometry.stereo.optical_flow import Flow, strays
from annotate.geometry.threads import map_in_threads
from clipset.stereo import semi_global
from clipset.stereo.fusion import Surface
from clipset.stereo.reprojection import FloatMap, PosedImages
from clipset.stereo.tidy import depth_edges
from clipset.support.image_ops import Image, Mask, density, dilate

Evidence = Float32[np.ndarray, "frame height width"]
Regions = Bool[np.ndarray, "frame height width"]

# A match says less than a mismatch, as it may be a match at a false depth.
MATCH_WEIGHT = 0.3
# Evidence keeps this share of its weight from one frame to the next.
MEMORY = 0.93
# Of a thing's past and its future, the one that tells more against it has this share of the say.
WORSE_SHARE = 0.75
# Clear mismatches count where they fill this share of a window: thin ones are misplaced edges.
CLEAR_MISMATCH = 0.3
WINDOW = 7
MIN_DENSITY = 0.6
# The costs of an outline: of certain evidence, of calling a pixel moving, and of a plain border.
EVIDENCE_COST = 40
MOVING_COST = 3
BORDER_COST = 95
# A piece cut off by steps of this factor in depth moves as a whole if this much of it does.
DEPTH_EDGE = 1.15
BODY_SHARE = 0.3
# Unless still tracks speak for this much of it, as on a table before a passer-by.
STILL_SHARE = 0.2
# Matching drags a mover's false depth past its outline, and onto loose pieces, by these pixels.
HALO, PIECE_HALO = 1, 5
# Over its whole life, this share of a mover takes a course that no still thing could.
MIN_STRAYING = 0.03
# What moves for this share of its past or its future has no depth to be trusted in between.
MOVED_SHARE = 0.45
# A track speaks for the pixels within this share of the short side.
TRACK_REACH = 0.05


@dataclass(frozen=True)
class Movers:
    moving: Regions
    unsafe: Regions
    """Where depth cannot be trusted: also on reflections, and where it was a wrong guess."""


def find_movers(
    evidence: Evidence, sightings: Sightings, surfaces: list[Surface], views: PosedImages
) -> Movers:
    """`evidence` is each frame's `mismatch`. Tracks that move overrule it."""
    tracked = [_around(sightings, frame, evidence.shape[1:]) for frame in range(len(evidence))]
    astray, still = np.swapaxes(tracked, 0, 1)
    evidence = np.where(astray, np.float32(1), evidence)
    unsafe = np.array([density(own > CLEAR_MISMATCH, WINDOW) > MIN_DENSITY for own in evidence])
    if not unsafe.any():
        return Movers(unsafe, unsafe)
    backwards = map_in_threads(lambda at: Flow(views, at, at - 1), range(1, len(evidence)))
    forwards = map_in_threads(lambda at: Flow(views, at - 1, at), range(1, len(evidence)))
    weighted = np.maximum(evidence, MATCH_WEIGHT * evidence)
    past, future = _past_and_future(weighted, forwards, backwards)
    gathered = WORSE_SHARE * np.maximum(past, future) + (1 - WORSE_SHARE) * np.minimum(past, future)
    suspects = np.array(map_in_threads(_outlined, gathered, views.images))
    # Without depth, nothing but motion can be behind a mismatch.
    has_depth = not all(surface.sky.all() for surface in surfaces)
    moving = _straying(suspects, astray, surfaces, forwards, backwards) if has_depth else suspects
    for frame, surface in enumerate(surfaces):
        unsafe[frame] = dilate(unsafe[frame], 2) | suspects[frame]
        if moving[frame].any():
            moving[frame] |= _loose_pieces(dilate(moving[frame], PIECE_HALO), still[frame], surface)
            unsafe[frame] |= dilate(moving[frame], HALO)
    if has_depth and moving.any():
        shares = _past_and_future(moving.astype(np.float32), forwards, backwards)
        unsafe |= np.maximum(*shares) > MOVED_SHARE
    return Movers(moving, unsafe)


def _around(sightings: Sightings, frame: int, shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """The pixels whose nearest track moves, and those whose nearest is still."""
    own = sightings.frame == frame
    x, y = (sightings.image_points[own].clip(0, 0.9999) * shape[::-1]).astype(int).T

    def distance(chosen: np.ndarray) -> FloatMap:
        elsewhere = np.ones(shape, np.uint8)
        elsewhere[y[chosen], x[chosen]] = 0
        return cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3).clip(0, TRACK_REACH * min(shape))

    to_moving, to_still = distance(sightings.is_moving[own]), distance(~sightings.is_moving[own])
    return to_moving < to_still, to_still < to_moving


def _past_and_future(
    evidence: Evidence, forwards: list[Flow], backwards: list[Flow]
) -> tuple[Evidence, Evidence]:
    return _gather(evidence, backwards), _gather(evidence[::-1], forwards[::-1])[::-1]


def _gather(evidence: Evidence, flows: list[Flow]) -> Evidence:
    """The running mean of the evidence on each thing. The `flows` lead to the frame before."""
    means, weight = evidence.copy(), np.ones_like(evidence[0])
    for frame, flow in enumerate(flows, start=1):
        mean = flow.sample(means[frame - 1])
        weight = MEMORY * flow.sample(weight) * flow.followed + 1
        means[frame] = mean + (evidence[frame] - mean) / weight
    return means


def _outlined(evidence: FloatMap, image: Image) -> Mask:
    """Regions that follow the image's edges, and take in the plain parts that have no evidence."""
    margin = EVIDENCE_COST * cv2.medianBlur(evidence, 5) - MOVING_COST
    if margin.max() <= 0:
        return margin > 0
    costs = np.stack([margin, -margin], axis=1).clip(0).astype(np.uint8)
    totals = semi_global.aggregate(costs, image, BORDER_COST)
    return density(totals[:, 1] < totals[:, 0], WINDOW) > 0.5


def _straying(
    suspects: Regions,
    tracked_astray: Regions,
    surfaces: list[Surface],
    forwards: list[Flow],
    backwards: list[Flow],
) -> Regions:
    """The suspects that no depth explains. The view through a window merely had the wrong one."""
    lives, count = ndimage.label(suspects)
    sizes, strayed = np.zeros((2, count + 1))
    for frame, (forth, back) in enumerate(zip(forwards, backwards, strict=True)):
        own, life, surface = suspects[frame], lives[frame], surfaces[frame]
        if own.any():
            astray = strays(forth, back, float(surface.inverse_depth.mean()), ~own)
            astray |= tracked_astray[frame]
            sizes += np.bincount(life[own], minlength=count + 1)
            strayed += np.bincount(life[own & astray], minlength=count + 1)
    return (strayed > MIN_STRAYING * sizes)[lives]


def _loose_pieces(moving: Mask, still: Mask, surface: Surface) -> Mask:
    """The pieces that hang in the air, as a false depth leaves them, and are partly `moving`."""
    joined = ~depth_edges(surface.inverse_depth, DEPTH_EDGE) & ~surface.sky
    count, pieces = cv2.connectedComponents(joined.view(np.uint8), connectivity=4)
    sizes = np.bincount(pieces.ravel(), minlength=count)
    moves = np.bincount(pieces[moving], minlength=count) > BODY_SHARE * sizes
    moves &= np.bincount(pieces[still], minlength=count) < STILL_SHARE * sizes
    # The first piece is the edges, and the largest is the scene.
    sizes[0] = 0
    moves[0] = moves[sizes.argmax()] = False
    return dilate(moves[np.asarray(pieces)], 1)
