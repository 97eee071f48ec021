"""`python -m eval.video_metrics`: FVD, SSIM, LPIPS, PSNR and MSE of generated videos."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from clipset.errors import InputError
from clipset.support.command import run_command
from eval.failures import Row, headline, summarise_headlines
from eval.generated import (
    GENERATED,
    TARGETS,
    VideoRecord,
    part_of,
    planned_videos,
    read_record,
    target_difference,
)
from eval.report import Report, print_frame_scores, print_line, progress_bar, versions, write_json
from eval.statistics import summarise
from eval.videos import Video, find_videos, is_one_video, missing_names, pair_names

if TYPE_CHECKING:
    from eval.video.scorer import VideoScores

LABELS = {"ssim": "SSIM", "lpips": "LPIPS", "psnr": "PSNR (dB)", "mse": "MSE (0-255)"}


@dataclass(frozen=True)
class VideoPair:
    video: Video
    target: Video
    record: VideoRecord
    """The video's, but with the target that it is scored against."""


def evaluate_videos(
    generated: str | Path,
    targets: str | Path,
    *,
    skip_first: bool = False,
    max_size: int | None = None,
    i3d_weights: str | Path | None = None,
    alexnet_weights: str | Path | None = None,
) -> Report:
    """Score each generated video against the target of the same name.

    The arguments are the options of `main`, and the result is what its `--json` saves.

    Example:
        evaluate_videos("out/generated", "out/targets")["psnr_all"]  # In dB.
    """
    if max_size is not None and max_size < 1:
        raise InputError("--max-size must be at least 1")
    folders = part_of(Path(generated), GENERATED), part_of(Path(targets), TARGETS)
    pairs, missing, unpaired = _pair_videos(*folders)
    from eval.video.scorer import VideoScorer  # After the checks, since torch is slow to import.

    scorer = VideoScorer(i3d_weights, alexnet_weights, max_size)
    per_video = {}
    totals: dict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    with progress_bar() as progress:
        for name, pair in progress.track(pairs.items(), description="Scoring"):
            scored = scorer.add(pair.video, pair.target)
            per_video[name] = _row(pair, scored, skip_first)
            for key, values in scored.by_frame.items():
                for index, value in enumerate(values):
                    totals[key][index] += value
    lengths = np.array([row["frames"] for row in per_video.values()])
    return {
        **summarise([], [headline(key) for key in LABELS]),  # Null for what is not computed.
        **summarise_headlines(per_video, missing, list(totals)),
        "fvd": scorer.fvd(),
        **summarise(list(per_video.values()), list(LABELS)),
        "videos": len(per_video),
        "missing": missing,
        "unpaired": unpaired,
        "not_computed": scorer.not_computed,
        "per_frame": {
            key: [total / int((lengths > index).sum()) for index, total in by_index.items()]
            for key, by_index in totals.items()
        },
        "per_video": per_video,
        "settings": {
            "generated": str(generated),
            "targets": str(targets),
            "skip_first": skip_first,
            "max_size": max_size,
            "device": str(scorer.device),
            "weights": scorer.weights,
            "versions": versions("torch", "torchmetrics", "av"),
        },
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


def _pair_videos(
    generated: Path, targets: Path
) -> tuple[dict[str, VideoPair], dict[str, Row], list[str]]:
    """The pairs, the rows of missing videos, and all names without a partner."""
    ours, theirs = find_videos(generated), find_videos(targets)
    if is_one_video(generated) and is_one_video(targets):
        partners = dict(zip(ours, theirs, strict=True))
    else:
        partners = pair_names(ours, theirs)
    if not partners:
        raise InputError(f"no video in {generated} has the name of one in {targets}")
    pairs = {name: _pair(ours[name], theirs[partner]) for name, partner in partners.items()}
    absent = [] if is_one_video(generated) else list(missing_names(partners, theirs))
    absent += [name for name in planned_videos(generated) if name not in ours]
    unpaired = (ours.keys() - partners.keys()) | (theirs.keys() - set(partners.values()))
    return pairs, {name: {"failed": True} for name in absent}, sorted(unpaired)


def _pair(video: Video, target: Video) -> VideoPair:
    if (count := video.frame_count()) != (target_count := target.frame_count()):
        raise InputError(f"{video.path} has {count} frames and {target.path} has {target_count}")
    record, shown = read_record(video.path), read_record(target.path)
    if difference := target_difference(record.target, shown.target):
        raise InputError(
            f"{video.path} was made for another target than {target.path}: {difference}"
        )
    return VideoPair(video, target, replace(record, target=shown.target if shown.is_real else None))


def main(
    generated: Path,
    targets: Path,
    /,
    i3d_weights: Path | None = None,
    alexnet_weights: Path | None = None,
    plot: Path | None = None,
    json: Path | None = None,
    skip_first: bool = False,
    max_size: int | None = None,
) -> None:
    """Score generated videos against their targets: FVD, SSIM, LPIPS, PSNR and MSE.

    Args:
        generated: A folder of videos, each a file or a folder of frames.
        targets: The real videos, with the same names, frame counts and sizes.
        i3d_weights: VideoGPT's i3d_pretrained_400.pt, for FVD; by default in torch's hub cache.
        alexnet_weights: torchvision's AlexNet, for LPIPS; by default in torch's hub cache.
        plot: Where to save a picture of the measures by frame index.
        json: Where to save the figures, by video and by frame index, and the settings.
        skip_first: Leave each video's first frame, which the model was given, out of the
            published protocol's means too.
        max_size: Shrink frames with a longer side to it, to compare models of two sizes.
    """
    report = evaluate_videos(
        generated,
        targets,
        skip_first=skip_first,
        max_size=max_size,
        i3d_weights=i3d_weights,
        alexnet_weights=alexnet_weights,
    )
    print_frame_scores(report, LABELS, "fvd")
    if not skip_first:
        print_line("Only the published protocol includes the first frame, which a model is given.")
    write_json(json, report)
    if plot is not None:
        from eval.video.plots import plot_by_frame

        plot_by_frame({str(generated): report}, LABELS, plot)


if __name__ == "__main__":
    run_command(main, "python -m eval.video_metrics")
