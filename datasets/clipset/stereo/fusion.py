"""Making the depth maps of several frames agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from clipset.images import resize
from clipset.stereo.reprojection import (
    FloatMap,
    PosedImages,
    forward_warp,
    reproject,
    where_close,
)
from clipset.support.compiling import compiled
from clipset.support.image_ops import Mask

# Two depths within this share of each other are taken for the same surface.
SAME_SURFACE = 0.05
# A measurement needs this confidence, half of it in another keyframe, and this many like pixels.
MIN_CONFIDENCE = 0.33
MIN_PATCH = 20
# A reprojected pixel loses half its confidence where its colour is this many grey levels off.
COLOUR_TOLERANCE = 25
_LIKENESS = 1 / (1 + (np.arange(256, dtype=np.float32) / COLOUR_TOLERANCE) ** 4)
# Another keyframe's surface with less than this share of our inverse depth may be hidden from us.
FAR_BEHIND = 0.7
# A keyframe's own depth wins a tie with another's, which has been resampled.
OWN_WEIGHT = 1.5
# Like that of a plain wall, so that one keyframe which mistakes it for the sky is outvoted.
GUESS_CONFIDENCE = 0.1
# The inverse depth of the sky, in any unit. It is not 0, so that the sky is not taken for a gap.
INFINITELY_FAR = np.float32(1e-20)


@dataclass(frozen=True)
class Surface:
    """The inverse depth map of one frame. Both maps are 0 where nothing is known."""

    frame: int
    inverse_depth: FloatMap
    confidence: FloatMap

    @classmethod
    def guessed(cls, frame: int, inverse_depth: FloatMap) -> "Surface":
        """A surface that no match confirms."""
        return cls(frame, inverse_depth, np.float32(GUESS_CONFIDENCE) * (inverse_depth > 0))

    @property
    def sky(self) -> Mask:
        return (self.inverse_depth > 0) & (self.inverse_depth < 1e3 * INFINITELY_FAR)

    def seen_from(self, frame: int, views: PosedImages) -> "Surface":
        """The same surface in another frame."""
        if frame == self.frame:
            return self
        inverse_depth, back = forward_warp(self.inverse_depth, views.transfer(frame, self.frame))
        difference = cv2.absdiff(back.sample(views.greys[self.frame]), views.greys[frame])
        likeness = cv2.LUT(cv2.blur(difference, (3, 3)), _LIKENESS)
        confidence = back.sample(self.confidence) * likeness
        return Surface(frame, inverse_depth, confidence * (inverse_depth > 0))

    def resized(self, views: PosedImages) -> "Surface":
        """At the size of `views`, with its edges kept sharp."""
        size = views.width, views.height
        nearest = resize(self.inverse_depth, views.height, views.width, nearest=True)
        inverse_depth = where_close(cv2.resize(self.inverse_depth, size), nearest, SAME_SURFACE)
        confidence = cv2.resize(self.confidence, size) * (inverse_depth > 0)
        return Surface(self.frame, inverse_depth, confidence)

    def with_sky(self, sky: Mask) -> "Surface":
        inverse_depth = np.where(sky, INFINITELY_FAR, self.inverse_depth)
        return Surface(self.frame, inverse_depth, np.where(sky, GUESS_CONFIDENCE, self.confidence))


def verify(own: Surface, others: list[Surface], views: PosedImages) -> Surface:
    """Only the clear matches that another keyframe, if there is one, measured alike."""
    votes = np.zeros(own.confidence.shape, np.float32)
    for other in others:
        reprojected = reproject(own.inverse_depth, views.transfer(other.frame, own.frame))
        confident = other.inverse_depth * (other.confidence > MIN_CONFIDENCE / 2)
        theirs = reprojected.sample(confident, cv2.INTER_NEAREST)
        votes += is_same_surface(reprojected.inverse_depth, theirs)
    kept = (votes >= min(1, len(others))) & (own.confidence > MIN_CONFIDENCE)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(kept.view(np.uint8), connectivity=4)
    kept &= (stats[:, cv2.CC_STAT_AREA] >= MIN_PATCH)[np.asarray(patches)]
    confidence = own.confidence * (votes + 1) / (len(others) + 1)
    return Surface(own.frame, own.inverse_depth * kept, confidence * kept)


def fuse(own: Surface, others: list[Surface], views: PosedImages) -> Surface:
    """`own`, averaged with the other keyframes and overruled where they are surer."""
    surfaces = [own]
    for other in others:
        seen = other.seen_from(own.frame, views)
        # What lies behind our surface is merely hidden, unless the other camera saw through it.
        reprojected = reproject(own.inverse_depth, views.transfer(other.frame, own.frame))
        theirs = reprojected.sample(other.inverse_depth, cv2.INTER_NEAREST)
        seen_through = (theirs > 0) & (theirs < (1 - SAME_SURFACE) * reprojected.inverse_depth)
        hidden = (seen.inverse_depth < FAR_BEHIND * own.inverse_depth) & ~seen_through
        surfaces.append(Surface(own.frame, seen.inverse_depth * ~hidden, seen.confidence * ~hidden))
    fused = vote(surfaces, [OWN_WEIGHT] + [1.0] * len(others))
    return Surface(own.frame, cv2.medianBlur(fused.inverse_depth, 3), fused.confidence)


def vote(surfaces: list[Surface], weights: list[float]) -> Surface:
    """At each pixel, the mean of the most confident group of `surfaces` that agree."""
    depths = np.array([surface.inverse_depth for surface in surfaces])
    confidences = np.array([surface.confidence for surface in surfaces])
    return Surface(surfaces[0].frame, *_vote(depths, confidences, np.array(weights, np.float32)))


@compiled
def _vote(
    depths: np.ndarray, confidences: np.ndarray, weights: np.ndarray
) -> tuple[FloatMap, FloatMap]:
    count, height, width = depths.shape
    winner, most = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    support, total = np.empty(width, np.float32), np.empty(width, np.float32)
    present, none = np.empty(width, np.float32), np.float32(0)
    for row in range(height):
        present.fill(0)
        for candidate in range(count):
            support.fill(0)
            total.fill(0)
            own = depths[candidate, row]
            for voter in range(count):
                theirs, confidence = depths[voter, row], confidences[voter, row]
                weight = weights[voter]
                for x in range(width):
                    agrees = abs(own[x] - theirs[x]) < np.float32(SAME_SURFACE) * own[x]
                    ballot = confidence[x] * weight * np.float32(agrees)
                    support[x] += ballot
                    total[x] += ballot * theirs[x]
            weight, best, mean = weights[candidate], most[row], winner[row]
            for x in range(width):
                old, new = mean[x], total[x] / support[x]
                mean[x] = new if support[x] > best[x] else old
                best[x] = max(best[x], support[x])
                present[x] += weight if own[x] > 0 else none
        for x in range(width):
            most[row, x] /= max(present[x], np.float32(1e-9))
    return winner, most


def is_same_surface(first: FloatMap, second: FloatMap) -> Mask:
    return np.abs(first - second) < SAME_SURFACE * first
