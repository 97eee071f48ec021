"""Whether videos of another shape than their references were cropped or stretched to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from clipset.cameras import Intrinsics, pinhole
from clipset.errors import InputError, VideoError
from eval.camera.path_errors import paths_agree
from eval.derived_videos import ClipVideo
from eval.videos import Fit

if TYPE_CHECKING:
    from eval.camera.references import PosedVideo

# Pixels that are this near to square leave nothing to decide.
SQUARE_TOLERANCE = 0.05
# The videos of a folder were made alike, so this many decide for all.
SAMPLES = 8
# Logarithms of the ratio of two errors: the least mean that tells, and a sum that ends the search.
_TELLING, _CONCLUSIVE = 0.05, 1.0
# In pixels. Lesser errors, as of a frozen video, tell nothing.
_NOISE = 0.02
# A model that was given a frame hands it back far nearer than this share of the other framing.
_GIVEN_FRAME_ERROR = 0.5

_WORDS: dict[Fit, str] = {"crop": "centre crops", "stretch": "stretched copies"}


@dataclass(frozen=True)
class Framing:
    fit: Fit
    reason: str

    def __str__(self) -> str:
        return f"The videos are taken as {_WORDS[self.fit]} of their references, {self.reason}."


def centre_crop(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """The intrinsics of the largest central window of this shape, given that pixels are square."""
    focal, centre = np.diagonal(intrinsics)[:2], intrinsics[:2, 2]
    size = np.array([width, height])
    cropped_focal = (focal * size).max() / size
    return pinhole(*cropped_focal, *((centre - 0.5) * cropped_focal / focal + 0.5))


def pixel_aspect(intrinsics: Intrinsics, height: int, width: int) -> float:
    """The width of a pixel over its height, were this picture the camera's whole view."""
    return float(intrinsics[1, 1] * height / (intrinsics[0, 0] * width))


def find_framing(videos: Sequence["PosedVideo"], fit: Literal["auto"] | Fit) -> Framing | None:
    """None where the videos have the shape of their references."""
    if not (samples := list(islice(_of_another_shape(videos), SAMPLES))):
        return None
    if fit != "auto":
        return Framing(fit, "as --fit says")
    if shown := _by_targets(samples):
        return Framing(shown, "as their first frames show")
    evidence, matters = list[float](), False
    for posed in samples:
        ratio, differs = _compare_fits(posed)
        if ratio is not None:
            evidence.append(ratio)
        matters |= differs
        if abs(sum(evidence)) > _CONCLUSIVE:
            break
    if evidence and abs(np.mean(evidence)) > _TELLING:
        return Framing("stretch" if sum(evidence) > 0 else "crop", "since their motion fits that")
    if matters:
        raise InputError(
            f"{samples[0].video.path}: has another shape than its reference, and its motion does "
            "not show whether it was cropped or stretched; give --fit crop or --fit stretch"
        )
    return Framing("crop", "since nothing in them shows a stretch (see --fit)")


def restored(posed: "PosedVideo") -> "PosedVideo":
    """A stretched video with square pixels again."""
    assert posed.intrinsics is not None
    try:
        aspect = pixel_aspect(posed.intrinsics[0], *posed.video.size())
    except VideoError:  # It fails when its turn comes.
        return posed
    return replace(posed, video=replace(posed.video, pixel_aspect=aspect))


def _of_another_shape(videos: Sequence["PosedVideo"]) -> Iterator["PosedVideo"]:
    spread = videos[:: max(1, len(videos) // (4 * SAMPLES))]
    for posed in spread:
        if posed.intrinsics is not None and abs(restored(posed).video.pixel_aspect - 1) > (
            SQUARE_TOLERANCE
        ):
            yield posed


def _by_targets(samples: Sequence["PosedVideo"]) -> Fit | None:
    votes: set[Fit] = set()
    for posed in samples:
        if posed.clip is None:
            return None
        first, errors = next(posed.video.frames()).astype(np.float32), dict[Fit, float]()
        for fit in _WORDS:
            target = ClipVideo.of(posed.clip, posed.frames[:1], first.shape[:2], fit)
            errors[fit] = np.abs(first - next(target.frames())).mean()
        votes |= {fit for fit in errors if errors[fit] < _GIVEN_FRAME_ERROR * max(errors.values())}
    return votes.pop() if len(votes) == 1 else None


def _compare_fits(posed: "PosedVideo") -> tuple[float | None, bool]:
    """How much better a stretch explains the tracks than a crop, and whether the paths differ.

    The reference's path takes no part, since a video may stray from it.
    """
    assert posed.intrinsics is not None
    from eval.camera import sfm

    whole = posed.intrinsics[0]
    lenses = centre_crop(whole, *posed.video.size()), whole
    if not (solved := sfm.solve_under_each(posed.video, lenses)):
        return None, False
    (crop_error, crop_path), (stretch_error, stretch_path) = solved
    ratio = np.hypot(crop_error, _NOISE) / np.hypot(stretch_error, _NOISE)
    return float(np.log(ratio)), not paths_agree(crop_path, stretch_path)
