"""Whether what was stored of a video is right, by the truth about it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.truth import Truth, read_truth
from clipset.cameras import centres
from clipset.images import resize
from clipset.store.clip import Clip
from clipset.video import frame_times_us
from eval.pose_errors import Cameras, ate_rmse, pair_accuracy, pair_errors, stands_still

Verdict = Literal["right", "rejected", "wrong"]
Errors = dict[str, float]
Rectify = Callable[[np.ndarray], np.ndarray]
"""Resamples maps over a video's frames as its stored frames were resampled."""

MIN_RRA_5, MAX_ATE, MAX_DEPTH_OFF = 90.0, 0.03, 0.1
DEPTH_TOLERANCE = 0.25
# ATE turns the path freely, so alone it would pass a camera that travels sideways or backwards.
MAX_DIRECTION_DEGREES = 15.0
MIN_STORED = 0.9


@dataclass(frozen=True)
class Outcome:
    name: str
    stored: float
    """The share of its frames that are in clips of more than one frame."""
    clips: int
    """Into how many it was split, stored or not."""
    errors: Errors
    notes: list[str]
    """The flags of its clips, and the reasons for rejections."""
    seconds: float

    @property
    def verdict(self) -> Verdict:
        if is_wrong(self.errors):
            return "wrong"
        return "right" if self.stored >= MIN_STORED else "rejected"


def judge_clips(
    video: Path,
    clips: list[Clip],
    rejections: list[str],
    seconds: float,
    rectifiers: dict[str, Rectify] | None = None,
) -> Outcome:
    """`rectifiers` go by the ids of the clips that were stored of `video`."""
    truth = read_truth(video)
    errors = [
        clip_errors(clip, truth, (rectifiers or {}).get(clip.id, np.asarray)) for clip in clips
    ]
    stored = sum(len(clip) for clip in clips if len(clip) > 1) / len(frame_times_us(video))
    notes = [*dict.fromkeys(flag for clip in clips for flag in clip.flags)]
    notes += [f"rejected: {reason.rpartition('.mp4: ')[2]}" for reason in rejections]
    return Outcome(video.stem, stored, len(clips) + len(rejections), worst(errors), notes, seconds)


def camera_errors(estimate: Cameras, true: Cameras) -> Errors:
    """`rra_5` and `rta_5` in percent, `ate` as a share of the path's extent, and `direction`."""
    accuracy = pair_accuracy(estimate, true)
    errors = {name: accuracy[name] for name in ("rra_5", "rta_5")}
    if stands_still(true):
        return errors | {"ate": float(not stands_still(estimate))}
    directions = np.concatenate([angles for _, angles in pair_errors(estimate, true)])
    ate = ate_rmse(estimate, true, "sim3") / pdist(centres(true)).max()
    return errors | {"ate": float(ate), "direction": float(np.median(directions))}


def clip_errors(clip: Clip, truth: Truth, rectify: Rectify) -> Errors:
    """Its `camera_errors`; `focal`, as a share; and `depth` and `depth_off` at the best scale."""
    frames, errors = clip.source_frames, {}
    if truth.camera_from_world is not None and len(clip) > 1:
        errors |= camera_errors(clip.camera_from_world, truth.camera_from_world[frames])
    if truth.intrinsics is not None and "undistorted" not in clip.flags:
        ratios = clip.intrinsics[:, 0, 0] / truth.intrinsics[frames, 0, 0]
        errors["focal"] = float(np.median(np.abs(ratios - 1)))
    is_judged = truth.depth is not None or truth.pasted is not None
    if is_judged and clip.provenance.get("depth") != "none":
        stored = clip.depth()

        def as_stored(maps: np.ndarray | None) -> np.ndarray:
            if maps is None:
                return np.zeros_like(stored)
            own = rectify(maps[frames].astype(np.float32))
            return np.stack([resize(each, *stored.shape[1:], nearest=True) for each in own])

        errors |= depth_errors(stored, as_stored(truth.depth), as_stored(truth.pasted) > 0)
    return errors


def depth_errors(stored: np.ndarray, true: np.ndarray, is_pasted: np.ndarray) -> Errors:
    """The median relative error, and the share of the stored depth that is far off or pasted."""
    if not (is_stored := stored > 0).any():
        return {}
    errors = {"depth_off": float(is_pasted[is_stored].mean()), "covered": float(is_stored.mean())}
    if (is_known := is_stored & (true > 0) & ~is_pasted).any():
        ratios = stored[is_known] / true[is_known]
        misses = np.abs(ratios / np.median(ratios) - 1)
        errors["depth"] = float(np.median(misses))
        errors["depth_off"] += (1 - errors["depth_off"]) * float(np.mean(misses > DEPTH_TOLERANCE))
    return errors


def is_wrong(errors: Errors) -> bool:
    return (
        errors.get("rra_5", 100) < MIN_RRA_5
        or errors.get("ate", 0) > MAX_ATE
        or errors.get("direction", 0) > MAX_DIRECTION_DEGREES
        or errors.get("depth_off", 0) >= MAX_DEPTH_OFF
    )


def worst(each: list[Errors]) -> Errors:
    """Of the clips of one video, the worst figure of each kind."""
    return {
        name: (min if name in ("rra_5", "rta_5", "covered") else max)(
            errors[name] for errors in each if name in errors
        )
        for name in dict.fromkeys(name for errors in each for name in errors)
    }
