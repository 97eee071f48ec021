"""Whether videos of another shape than their references were cropped or stretched to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from clipset.cameras import Intrinsics, pinhole
from clipset.errors import InputError, VideoError
from eval.camera.path_errors import frame_errors, path_errors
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
# So many videos agree on the wrong framing by chance once in 32 times.
_UNANIMOUS = 5
# The logarithm of the ratio of two paths' errors at which the reference bears one of them out.
_BORNE_OUT = 0.2
# Mean CamMC of a frame: the trials of one video differ by as much.
_SAME_PATH = 0.01
# In pixels. Lesser errors, as of a frozen video, tell nothing.
_NOISE = 0.02
# A model that was given a frame hands it back far nearer than this share of the other framing.
_GIVEN_FRAME_ERROR = 0.5

_WORDS: dict[Fit, str] = {"crop": "centre crops", "stretch": "stretched copies"}


@dataclass(frozen=True)
class Framing:
    fit: Fit
    reason: str
    is_guess: bool = False

    def __str__(self) -> str:
        return f"The videos are taken as {_WORDS[self.fit]} of their references, {self.reason}."


class _Evidence(NamedTuple):
    """Logarithms of a crop's error over a stretch's, so that above 0 speaks for a stretch."""

    tracks: float
    reference: float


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
    """None where the videos have the shape of their references. In doubt, it asks for --fit."""
    if not (samples := list(islice(_of_another_shape(videos), SAMPLES))):
        return None
    if fit != "auto":
        return Framing(fit, "as --fit says")
    if shown := _by_targets(samples):
        return Framing(shown, "as their first frames show")
    evidence, matters = list[_Evidence](), False
    for posed in samples:
        found, differs = _compare_fits(posed)
        evidence += [found] if found else []
        matters |= differs
        if abs(sum(each.tracks for each in evidence)) > _CONCLUSIVE:
            break
    if evidence and (shown := _by_motion(evidence)):
        return Framing(shown, "since their motion fits that")
    if matters:
        raise InputError(
            f"{samples[0].video.path}: has another shape than its reference, and its motion does "
            "not show whether it was cropped or stretched; give --fit crop or --fit stretch"
        )
    return Framing("crop", "which is a guess: if they were stretched, give --fit stretch", True)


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


def _by_motion(evidence: Sequence[_Evidence]) -> Fit | None:
    """The tracks decide. A video may stray from its reference, so that can only confirm them."""
    tracks, reference = np.transpose(evidence)
    side = np.sign(tracks.sum())
    is_unanimous = len(tracks) >= _UNANIMOUS and (side * tracks > 0).all()
    is_confirmed = is_unanimous or side * reference.mean() > _BORNE_OUT
    if abs(tracks.sum()) > _CONCLUSIVE or (abs(tracks.mean()) > _TELLING and is_confirmed):
        return "stretch" if side > 0 else "crop"
    return None


def _compare_fits(posed: "PosedVideo") -> tuple[_Evidence | None, bool]:
    """What one video shows, and whether its score depends on the answer."""
    assert posed.intrinsics is not None
    from eval.camera import sfm

    whole = posed.intrinsics[0]
    lenses = centre_crop(whole, *posed.video.size()), whole
    crop, stretch = sfm.solve_under_each(posed.video, lenses)
    if crop is None or stretch is None:
        return None, crop is not stretch
    errors = [
        (np.hypot(error, _NOISE), path_errors(path, posed.camera_from_world)["cam_mc"] + _SAME_PATH)
        for error, path in (crop, stretch)
    ]
    differs = frame_errors(crop[1], stretch[1])["cam_mc"].mean() > _SAME_PATH
    return _Evidence(*np.log(np.divide(errors[0], errors[1])).tolist()), bool(differs)
