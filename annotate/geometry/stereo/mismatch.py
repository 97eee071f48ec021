"""Evidence of motion: how far other frames fail to show a pixel where its depth says."""

from functools import reduce

import cv2
import numpy as np

from clipset.stereo.fusion import Surface
from clipset.stereo.reprojection import FloatMap, PosedImages, reproject
from clipset.support.compiling import compiled
from clipset.support.image_ops import Grey, Image, Mask, dilate, exposure_gain, grey

WINDOW = (5, 5)
# Textures are alike if their difference holds under this share of their summed contrast and noise.
# A true match leaves about 0.2 and an unrelated one 0.7.
TEXTURE_MISMATCH = 0.45
# The limit stays this far above what the better third of a frame's texture leaves.
MARGIN = 0.3
# The verdict is certain this far from the limit, where contrast is well above these grey levels.
TEXTURE_RANGE = 0.2
TEXTURE_NOISE = 2.0
# A difference of colour, in levels, above noise, shading and most gloss. Twice as much is certain.
COLOUR_MISMATCH = 20
# A neighbouring frame cannot see a point if its own surface there is nearer by this factor.
OCCLUSION_FACTOR = 1.2
_UNSEEN = np.float32(-2)


def mismatch(
    surfaces: list[Surface], frame: int, gaps: list[int], views: PosedImages, overlays: Mask
) -> FloatMap:
    """From 1, where the frames `gaps` away contradict a pixel, to -1, where they confirm it.

    It is 0 where they cannot tell: a plain surface matches wherever it is put.
    """
    own, sides = surfaces[frame], []
    image = cv2.GaussianBlur(views.images[frame], (3, 3), 0)
    detail, unseen = _detail(grey(image)), np.full(overlays.shape, _UNSEEN)
    for direction, room in ((-1, frame), (1, len(surfaces) - 1 - frame)):
        steps = sorted({min(gap, room) for gap in gaps}) if room >= gaps[0] else []
        others = (surfaces[frame + direction * step] for step in steps)
        verdicts = [_compare(own, image, detail, other, views, overlays) for other in others] or [
            unseen
        ]
        sides.append((reduce(np.maximum, verdicts), verdicts[0]))
    (earlier, just_before), (later, just_after) = sides
    # What passes in front of a still pixel hides it on one side only. So it takes both sides to
    # convict, and a side that is alone is asked only what it sees straight away.
    both = np.minimum(earlier, later)
    alone = np.maximum(just_before, just_after)
    evidence = np.where(both > _UNSEEN, both, alone)
    return evidence * ((evidence > _UNSEEN) & (own.inverse_depth > 0) & ~overlays)


def _compare(
    own: Surface, image: Image, detail: FloatMap, other: Surface, views: PosedImages, overlays: Mask
) -> FloatMap:
    there = reproject(own.inverse_depth, views.transfer(other.frame, own.frame))
    theirs = there.sample(other.inverse_depth * ~overlays, cv2.INTER_NEAREST)
    hidden = dilate((theirs == 0) | (theirs > OCCLUSION_FACTOR * there.inverse_depth), 1)
    warped = there.sample(views.images[other.frame])
    warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(views.greys[own.frame], grey(warped)))
    # What the other frame cannot see must not blur into what it can.
    cv2.copyTo(views.images[own.frame], hidden.view(np.uint8), warped)
    warped = cv2.GaussianBlur(warped, (3, 3), 0)

    their_detail = _detail(grey(warped))
    contrast = cv2.blur(np.abs(detail) + np.abs(their_detail), WINDOW)
    unlike = cv2.blur(cv2.absdiff(detail, their_detail), WINDOW)
    # The least difference nearby, so that an edge which is a pixel off does not count.
    colour = cv2.erode(grey(cv2.absdiff(image, warped)), np.ones((3, 3), np.uint8))
    return _verdict(contrast, unlike, _limit(contrast, unlike, hidden), colour, hidden)


def _limit(contrast: FloatMap, unlike: FloatMap, hidden: Mask) -> float:
    """More is forgiven where even the still scene matches badly, as between distant views."""
    textured = (contrast[::4, ::4] > 2 * TEXTURE_NOISE) & ~hidden[::4, ::4]
    shares = np.sort(unlike[::4, ::4][textured] / contrast[::4, ::4][textured])
    usual = float(shares[len(shares) // 3]) if len(shares) else 0.0
    return max(TEXTURE_MISMATCH, usual + MARGIN)


def _detail(brightness: Grey) -> FloatMap:
    values = brightness.astype(np.float32)
    return values - cv2.blur(values, (7, 7))


@compiled
def _verdict(
    contrast: FloatMap, unlike: FloatMap, limit: float, colour: Grey, hidden: Mask
) -> FloatMap:
    verdict, one = np.empty_like(contrast), np.float32(1)
    tolerance = np.float32(COLOUR_MISMATCH * limit / TEXTURE_MISMATCH)
    for row in range(verdict.shape[0]):
        for x in range(verdict.shape[1]):
            total = contrast[row, x] + np.float32(TEXTURE_NOISE)
            excess = unlike[row, x] - np.float32(limit) * contrast[row, x]
            texture = excess * contrast[row, x] / (np.float32(TEXTURE_RANGE) * total * total)
            off_colour = np.float32(colour[row, x]) / tolerance - one
            either = max(texture, off_colour if off_colour > 0 else -one)
            verdict[row, x] = _UNSEEN if hidden[row, x] else min(either, one)
    return verdict
