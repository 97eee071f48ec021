"""From trials to a video's scores, and from those to the summary."""

from collections import Counter
from itertools import combinations

import numpy as np

from eval.camera.path_errors import (
    LABELS,
    camera_moves,
    motionless,
    path_errors,
    path_signature,
    paths_agree,
)
from eval.camera.references import PosedVideo
from eval.camera.trial import Estimate, Trial
from eval.failures import Row
from eval.pose_errors import Cameras, stands_still
from eval.statistics import summarise


def score_video(posed: PosedVideo, estimate: Estimate) -> Row:
    """The mean over the trials that registered every frame; None where none did."""
    reference = posed.camera_from_world
    trials = [_score_trial(trial, reference) for trial in estimate.trials]
    solved = [trial for trial in trials if "rot_err" in trial]
    scores = {key: [trial[key] for trial in solved] for key in LABELS}
    doubts = _doubts(estimate) if solved else []
    notes = doubts + list(dict.fromkeys(t["problem"] for t in trials if "rot_err" not in t))
    notes += ["frozen: scored as a motionless camera"] * estimate.is_frozen
    notes += ["the reference stays in one place"] * stands_still(reference)
    return {
        **{key: float(np.mean(each)) if solved else None for key, each in scores.items()},
        **{f"{key}_std": float(np.std(each)) if solved else None for key, each in scores.items()},
        "failed": not solved,
        "partly_registered": any(0 < trial["registered"] < len(reference) for trial in trials),
        "poor": bool(doubts),
        "frozen": estimate.is_frozen,
        "notes": notes,
        "solved_trials": len(solved),
        "trials": trials,
        "no_motion": _no_motion(reference),
        "camera_moves": camera_moves(reference),
        "path_signature": path_signature(reference),
        "focal_px": estimate.focal_px,
        "frames": len(reference),
        "reference": posed.source,
        "reference_frames": posed.frames,
    }


def unscored_video(reason: str, reference: Cameras | None) -> Row:
    """The row of a video that is unreadable or missing."""
    row = {**dict.fromkeys(LABELS), "failed": True, "notes": [reason], "trials": []}
    return row if reference is None else row | {"no_motion": _no_motion(reference)}


def summarise_videos(rows: list[Row]) -> Row:
    counts = Counter(flag for row in rows for flag, value in row.items() if value is True)
    paired = [row for row in rows if row["trials"]]
    return {
        **summarise(rows, list(LABELS)),
        "videos": len(rows),
        "frame_counts": sorted({row["frames"] for row in rows if not row["failed"]}),
        **{flag: counts[flag] for flag in ("partly_registered", "poor", "frozen")},
        "without_poor": _means([row for row in rows if not row.get("poor")]),
        "failures_as_no_motion": _means(
            [row["no_motion"] if row["failed"] else row for row in paired]
        ),
        "no_motion": _means([row["no_motion"] for row in paired]),
    }


def _no_motion(reference: Cameras) -> dict[str, float]:
    return path_errors(motionless(len(reference)), reference)


def _score_trial(trial: Trial, reference: Cameras) -> Row:
    cameras = trial.camera_from_world
    errors = {} if cameras is None else path_errors(cameras, reference)
    return {**errors, "registered": trial.registered, "problem": trial.problem}


def _means(rows: list[Row]) -> dict[str, float | None]:
    summary = summarise(rows, list(LABELS))
    return {key: summary[key] for key in LABELS}


def _doubts(estimate: Estimate) -> list[str]:
    """Signs of a poor reconstruction. A video that strays from its reference shows none of them."""
    solved = [trial for trial in estimate.trials if trial.camera_from_world is not None]
    doubts = list(dict.fromkeys(trial.problem for trial in solved if trial.problem))
    if not all(paths_agree(*pair) for pair in combinations(estimate.paths(), 2)):
        doubts.append("trials disagree")
    return [f"poor: {', '.join(doubts)}"] if doubts else []
