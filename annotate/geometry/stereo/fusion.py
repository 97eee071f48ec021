"""Making the depth maps of several frames agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from annotate.geometry.image_ops import Mask, grey
from annotate.geometry.reprojection import (
    FloatMap,
    PosedImages,
    forward_warp,
    reciprocal,
    reproject,
)

# Two depths within this share of each other are taken for the same surface.
SAME_SURFACE = 0.05
# A measurement needs this confidence, half of it in another keyframe, and this many like pixels.
MIN_CONFIDENCE = 0.25
MIN_PATCH = 60
# A reprojected pixel loses half its confidence where its colour is this many grey levels off.
COLOUR_TOLERANCE = 25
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
        difference = grey(cv2.absdiff(back.sample(views.images[self.frame]), views.images[frame]))
        likeness = 1 / (1 + (np.arange(256, dtype=np.float32) / COLOUR_TOLERANCE) ** 4)
        confidence = back.sample(self.confidence) * cv2.LUT(cv2.blur(difference, (3, 3)), likeness)
        return Surface(frame, inverse_depth, confidence * (inverse_depth > 0))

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
        votes += _agree(reprojected.inverse_depth, theirs)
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
    return Surface(own.frame, cv2.medianBlur(fused.inverse_depth, 5), fused.confidence)


def vote(surfaces: list[Surface], weights: list[float]) -> Surface:
    """At each pixel, the mean of the most confident group of `surfaces` that agree."""
    depths = [surface.inverse_depth for surface in surfaces]
    votes = [s.confidence * weight for s, weight in zip(surfaces, weights, strict=True)]
    winner, most, total, present = np.zeros((4, *depths[0].shape), np.float32)
    for candidate in depths:
        support = sum(vote * _agree(candidate, d) for d, vote in zip(depths, votes, strict=True))
        np.copyto(winner, candidate, where=support > most)
        np.maximum(most, support, out=most)
    for depth, vote, weight in zip(depths, votes, weights, strict=True):
        total += depth * vote * _agree(winner, depth)
        present += np.float32(weight) * (depth > 0)
    return Surface(surfaces[0].frame, total * reciprocal(most), most * reciprocal(present))


def _agree(first: FloatMap, second: FloatMap) -> Mask:
    return np.abs(first - second) < SAME_SURFACE * first
