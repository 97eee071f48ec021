"""`python -m eval.consistency`: the 3D consistency score of Watson et al. (2022)."""

import os
from pathlib import Path
from typing import Literal

from clipset.errors import InputError
from clipset.store.storage import Location, locate
from clipset.support.command import run_command
from eval.failures import FAILURE_SCORES, summarise_headlines
from eval.posed.finding import find_conditioned_videos
from eval.posed.reading import MIN_SIDE
from eval.report import Report, print_frame_scores, print_line, progress_bar, versions, write_json
from eval.statistics import summarise
from eval.videos import ExtraFrames, Fit

LABELS = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "gain": "Gain over a copied frame (dB)",
    "conditioning_psnr": "PSNR of conditioning views (dB)",
    "detail": "Detail (grey levels)",
    "conditioning_detail": "Detail of conditioning views",
}
MAX_SIZE = 256
MAX_SEED = 2**32 - 1
# Each holds 1.6 GiB for 16 frames of 256x256.
MAX_DEFAULT_WORKERS = 8


def evaluate_consistency(
    videos: str | Path,
    reference: str | Location | None = None,
    *,
    conditioning: str | Path | None = None,
    subset: str | None = None,
    stride: int | None = None,
    frames: str | Path | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    max_size: int = MAX_SIZE,
    seed: int = 0,
    workers: int | None = 1,
    inception_weights: str | Path | None = None,
    renders: str | Path | None = None,
) -> Report:
    """Fit a field to most frames of each video, and score its renders of the other frames.

    The arguments are the command's options, and the result is what its `--json` saves. More than
    one worker starts processes, so the calling script needs `if __name__ == "__main__":`.

    Example:
        report = evaluate_consistency("out", max_size=128)  # The folder of `c2v generate`.
        report["psnr_all"]  # In dB, with failed and missing videos counted.
    """
    _check_settings(max_size, seed, workers)
    cameras = None if reference is None else locate(reference)
    posed, conditioning_source, pairing = find_conditioned_videos(
        Path(videos), cameras, _path(conditioning), subset, stride, _path(frames), fit, extra_frames
    )
    # After the checks, since torch is slow to import.
    from clipset.support.devices import default_device
    from eval.posed.fits import FieldFitter
    from eval.posed.scorer import RenderScorer

    device = default_device()
    scorer = RenderScorer(inception_weights, device)
    workers = workers or (1 if device.type == "cuda" else min(_cores(), MAX_DEFAULT_WORKERS))
    fitter = FieldFitter(max_size, seed, device, _path(renders))
    fits = fitter.fit_all(posed, min(workers, len(posed)))
    with progress_bar() as progress:
        shown = progress.track(fits, len(posed), description="Fitting")
        rows = {
            name: scorer.add(video, drawn) | pairing.records[name].marks()
            for (name, video), drawn in zip(posed.items(), shown, strict=True)
        }
    missing = None if pairing.missing is None else {n: {"failed": True} for n in pairing.missing}
    return {
        **summarise_headlines(rows, missing, [key for key in LABELS if key in FAILURE_SCORES]),
        **summarise(list(rows.values()), list(LABELS)),
        "fid": scorer.fid(),
        "videos": len(rows),
        "degenerate": sum(row["degenerate"] is not None for row in rows.values()),
        "missing": missing,
        "unpaired": pairing.unpaired,
        "notes": pairing.notes(),
        "references_without_video": pairing.references_without_video,
        "not_computed": scorer.weights.not_computed,
        "per_video": rows,
        "settings": {
            "videos": str(videos),
            "reference": reference and str(reference),
            "conditioning": conditioning_source,
            "subset": subset,
            "stride": stride,
            "frames": frames and str(frames),
            "max_size": max_size,
            "seed": seed,
            "device": str(device),
            "weights": scorer.weights.files,
            "versions": versions("torch", "torchmetrics", "av"),
        },
    }


def _check_settings(max_size: int, seed: int, workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise InputError("--workers must be at least 1")
    if max_size < MIN_SIDE:
        raise InputError(f"--max-size must be at least {MIN_SIDE}")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed must be from 0 to {MAX_SEED}")


def _path(given: str | Path | None) -> Path | None:
    return None if given is None else Path(given)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def main(
    videos: Path,
    /,
    reference: str | None = None,
    conditioning: Path | None = None,
    subset: str | None = None,
    stride: int | None = None,
    frames: Path | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    max_size: int = MAX_SIZE,
    seed: int = 0,
    workers: int | None = None,
    inception_weights: Path | None = None,
    renders: Path | None = None,
    json: Path | None = None,
) -> None:
    """Score 3D consistency: how well a field fitted to most of a video renders its other frames.

    Args:
        videos: The folder of c2v generate, or some of its videos. With --reference: any folder
            of videos, or one video.
        reference: RealEstate10K pose files named like the videos, or a dataset.
        conditioning: The views that the model was given: for each video a pose file NAME.txt,
            in the reference's world, beside a folder of images, an image or a video of that name.
        subset: Of a dataset, only this subset of c2v curate.
        stride: The videos show the reference's frames 0, STRIDE, 2 STRIDE and so on.
        frames: In place of --stride, a folder of pose files whose timestamps name the frames.
        fit: Whether videos of another shape than their references were cropped or stretched.
        extra_frames: If a video is too long, drop its last frames or take evenly spread ones.
        max_size: Larger frames are shrunk to this long side.
        seed: Decides each field's first weights, and the rays that it is fitted to.
        workers: How many videos to fit at once; by default one for each core, up to 8, or one on
            a GPU. The figures do not depend on it.
        inception_weights: pytorch-fid's Inception, for FID; by default in torch's hub cache.
        renders: A folder for a picture of each video's renders. A second run resumes from them.
        json: Where to save the figures, by video, and the settings.
    """
    report = evaluate_consistency(
        videos,
        reference,
        conditioning=conditioning,
        subset=subset,
        stride=stride,
        frames=frames,
        fit=fit,
        extra_frames=extra_frames,
        max_size=max_size,
        seed=seed,
        workers=workers,
        inception_weights=inception_weights,
        renders=renders,
    )
    print_line(f"Conditioning views: {report['settings']['conditioning']}")
    print_frame_scores(report, LABELS, "fid")
    write_json(json, report)


if __name__ == "__main__":
    run_command(main, "python -m eval.consistency")
