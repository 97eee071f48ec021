"""From the scores of each pair of videos to the report on all of them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from clipset.errors import InputError
from eval.failures import Row, headline, summarise_headlines
from eval.report import Report, progress_bar
from eval.statistics import summarise
from eval.video.pairs import VideoPair, VideoPairs

if TYPE_CHECKING:
    from eval.video.scorer import VideoScorer, VideoScores

LABELS = {"ssim": "SSIM", "lpips": "LPIPS", "psnr": "PSNR (dB)", "mse": "MSE (0-255)"}

Features = dict[str, Float[np.ndarray, "2 feature"]]
"""By name: I3D's logits of a video and of its target."""


def score_pairs(
    paired: VideoPairs, scorer: "VideoScorer", skip_first: bool = False
) -> tuple[Report, Features]:
    """The features are there only if FVD is."""
    from eval.video.fvd import sample_distance
    from eval.video.i3d import MIN_FRAMES

    per_video, features, not_computed = {}, {}, dict(scorer.not_computed)
    totals: dict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    with progress_bar() as progress:
        for name, pair in progress.track(paired.pairs.items(), description="Scoring"):
            scored = scorer.score(pair.video, pair.target)
            per_video[name] = _row(pair, scored, skip_first)
            if scored.features is None:
                not_computed.setdefault("fvd", f"{pair.video.path} has under {MIN_FRAMES} frames")
            else:
                features[name] = np.array(scored.features, np.float32)
            for key, values in scored.by_frame.items():
                for index, value in enumerate(values):
                    totals[key][index] += value
    if len(features) < 2:
        not_computed.setdefault("fvd", "it compares sets of at least two videos")
    features = {} if "fvd" in not_computed else features
    missing: dict[str, Row] = {name: {"failed": True} for name in paired.missing}
    report = {
        **summarise([], [headline(key) for key in LABELS]),  # Null for what is not computed.
        **summarise_headlines(per_video, missing, list(totals)),
        "fvd": sample_distance(np.stack(list(features.values()))) if features else None,
        **summarise(list(per_video.values()), list(LABELS)),
        "videos": len(per_video),
        "missing": missing,
        "unpaired": paired.unpaired,
        "not_computed": not_computed,
        "notes": paired.notes,
        "per_frame": _means_by_frame(totals, per_video.values()),
        "per_video": per_video,
    }
    return report, features


def _means_by_frame(
    totals: dict[str, defaultdict[int, float]], rows: Iterable[Row]
) -> dict[str, list[float]]:
    lengths = np.array([row["frames"] for row in rows])
    return {
        key: [total / int((lengths > index).sum()) for index, total in by_index.items()]
        for key, by_index in totals.items()
    }


def _row(pair: VideoPair, scored: "VideoScores", skip_first: bool) -> Row:
    count = len(scored.by_frame["mse"])
    if skip_first and count < 2:
        raise InputError(f"{pair.video.path}: has one frame, which --skip-first leaves out")
    # One model copies the frame that it is given and another redraws it. Neither earns by that.
    given = min(max(1, pair.record.copied_frames), count - 1)
    row: Row = {}
    for key, values in scored.by_frame.items():
        row[key] = float(np.mean(values[int(skip_first) :]))
        row[headline(key)] = float(np.mean(values[given:]))
    return row | {
        "failed": scored.is_flat,
        "degenerate": "flat" if scored.is_flat else None,
        "frames": count,
        "given_frames": given,
        "size": scored.size,
        "target_digest": scored.target_digest,
        **pair.record.marks(),
    }
