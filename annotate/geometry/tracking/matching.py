"""Matching any two frames of a chunk, and finding those that look alike."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.overlays import Greys
from annotate.geometry.sift import Matches, SiftFeatures, ransac_inliers
from annotate.geometry.threads import map_in_threads, thread_count
from clipset.support.image_ops import Mask

_EPIPOLAR_PIXELS = 2.0
# At half the size SIFT takes a quarter of the time, and finds about half of the matches.
_COARSE, _FINE = 0.5, 1.0
_ENOUGH_MATCHES = 20
_WORDS, _WORD_SAMPLES = 32, 3000


class FrameMatcher:
    """Finds each frame's features within `mask`, and each pair's matches, once and on demand."""

    def __init__(self, greys: Greys, mask: Mask) -> None:
        self._greys, self._mask = greys, mask
        self._features: dict[tuple[int, float], SiftFeatures] = {}
        self._asked: set[int] = set()
        self._matches: dict[tuple[int, int, float], Matches] = {}

    def match(self, source: int, target: int, thorough: bool = True) -> Matches:
        """The matches that agree with one epipolar geometry."""
        coarse = self._match(source, target, _COARSE)
        if len(coarse[0]) >= _ENOUGH_MATCHES or not thorough:
            return coarse
        return self.finely(source, target)

    def finely(self, source: int, target: int) -> Matches:
        """As `match`, at the full size too even if half of it gives enough."""
        both = (self._match(source, target, scale) for scale in (_COARSE, _FINE))
        return max(both, key=lambda found: len(found[0]))

    def described(self) -> list[int]:
        """The frames whose features have been asked for."""
        return sorted(self._asked)

    def likeness(self, frames: list[int]) -> Float[np.ndarray, "frame frame"]:
        """The cosines between the frames' VLAD vectors (Jégou et al., 2010)."""
        described = [own.descriptors for own in self._described(frames, _COARSE)]
        pooled = np.concatenate(described)
        if len(pooled) < _WORDS:
            return np.zeros((len(frames), len(frames)))
        sample = pooled[:: len(pooled) // _WORD_SAMPLES + 1]
        words = sample[np.linspace(0, len(sample) - 1, _WORDS, dtype=int)]
        for _ in range(3):
            members = _membership(sample, words)
            words = members @ sample / np.maximum(members.sum(axis=1, keepdims=True), 1)
        vectors = np.array([_vlad(descriptors, words) for descriptors in described])
        return vectors @ vectors.T

    def _match(self, source: int, target: int, scale: float) -> Matches:
        if source > target:
            return self._match(target, source, scale)[::-1]
        if (key := (source, target, scale)) not in self._matches:
            ours, theirs = self._described([source, target], scale)
            found = ours.match(theirs, 0.8, cross_check=True)
            one, other = ((points + 0.5) / scale - 0.5 for points in found)
            self._matches[key] = ransac_inliers(
                (one, other), cv2.findFundamentalMat, _EPIPOLAR_PIXELS, confidence=0.999
            )
        return self._matches[key]

    def _described(self, frames: list[int], scale: float) -> list[SiftFeatures]:
        new = [frame for frame in frames if (frame, scale) not in self._features]
        # One wide step tends to follow another, and two frames keep two threads busy.
        is_in_run = scale == _COARSE and new == frames[-1:] and new[0] + 1 < len(self._greys)
        if is_in_run and thread_count() > 1:
            new.append(new[0] + 1)
        map_in_threads(lambda frame: self._sift(frame, scale), new)
        self._asked.update(frames)
        return [self._features[frame, scale] for frame in frames]

    def _sift(self, frame: int, scale: float) -> SiftFeatures:
        if (frame, scale) not in self._features:
            size = [max(1, round(side * scale)) for side in self._mask.shape[::-1]]
            image = cv2.resize(self._greys[frame], size, interpolation=cv2.INTER_AREA)
            # Equalised, the shadows have features too, and exposure changes them less.
            image = cv2.createCLAHE(3.0, (4, 4)).apply(image)
            mask = cv2.resize(self._mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
            self._features[frame, scale] = SiftFeatures(image, 0.01, mask.view(bool), root=True)
        return self._features[frame, scale]


def on_epipolar_lines(found: Matches, guides: Matches) -> Bool[np.ndarray, "match"]:
    """Which of `found` agree with the epipolar geometry that they and `guides` have in common."""
    before, after = (np.concatenate(side) for side in zip(found, guides, strict=True))
    model, agrees = cv2.findFundamentalMat(before, after, cv2.RANSAC, _EPIPOLAR_PIXELS, 0.999)
    count = len(found[0])
    return np.ones(count, bool) if model is None else agrees[:count, 0] > 0


def _membership(descriptors: np.ndarray, words: np.ndarray) -> Float[np.ndarray, "word feature"]:
    nearest = (descriptors @ words.T - np.square(words).sum(axis=1) / 2).argmax(axis=1)
    return np.eye(len(words), dtype=np.float32)[:, nearest]


def _vlad(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    members = _membership(descriptors, words)
    residuals = members @ descriptors - members.sum(axis=1, keepdims=True) * words
    # Each word counts alike, however often a row of windows repeats it.
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9
    return residuals.ravel() / np.sqrt(len(words))
