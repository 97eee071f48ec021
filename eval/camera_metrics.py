"""`python -m eval.camera_metrics`: RotErr, TransErr and CamMC of videos against their cameras."""

from pathlib import Path
from typing import Literal

from clipset.errors import InputError
from clipset.store.storage import Location, locate
from clipset.support.command import run_command
from eval.camera.references import pair_with_references
from eval.camera.summary import TRIALS, Estimator, check_settings, score_pairing
from eval.camera.tables import print_report
from eval.method import CACHES
from eval.report import Report, write_json
from eval.videos import ExtraFrames, Fit

CACHE = CACHES / "camera_metrics"


def evaluate_cameras(
    videos: str | Path,
    reference: str | Location,
    *,
    subset: str | None = None,
    stride: int | None = None,
    frames: str | Path | None = None,
    split: str | Location | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    cache: str | Path | None = CACHE,
    plot: str | Path | None = None,
) -> Report:
    """Reconstruct each video, and measure how far its cameras are from the reference's.

    The arguments are the command's options, and the result is what its `--json` saves.

    Example:
        evaluate_cameras("out/generated", "out/cameras")["rot_err_all"]  # Radians, summed.
    """
    check_settings(estimator, trials, seed)
    frame_lists, folder = (None if path is None else Path(path) for path in (frames, cache))
    how: dict = {"split": split, "fit": fit, "extra_frames": extra_frames}
    where = Path(videos), locate(reference)
    pairing = pair_with_references(*where, subset, stride, frame_lists, **how)
    report = score_pairing(pairing, estimator, trials, seed, folder, plot)
    given = {"videos": videos, "reference": reference, "split": split, "frames": frames}
    paths = {key: None if path is None else str(path) for key, path in given.items()}
    return report | {"settings": paths | {"subset": subset, "stride": stride} | report["settings"]}


def main(
    videos: Path,
    /,
    reference: str,
    subset: str | None = None,
    stride: int | None = None,
    frames: Path | None = None,
    split: str | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    cache: Path | None = CACHE,
    plot: Path | None = None,
    json: Path | None = None,
) -> None:
    """Score how closely videos follow their cameras: RotErr, TransErr and CamMC.

    Args:
        videos: A folder of videos, each a file or a folder of frames; or one video.
        reference: RealEstate10K's or MotionCtrl's pose files named like the videos, or a dataset.
        subset: Of a dataset, only this subset of c2v curate.
        stride: The videos show the reference's frames 0, STRIDE, 2 STRIDE and so on.
        frames: In place of --stride, a folder of pose files whose timestamps name the frames.
        split: In place of --stride, the split.json that names the frames of each clip.
        fit: Whether videos of another shape than their references were cropped or stretched.
        extra_frames: If a video is too long, drop its last frames or take evenly spread ones.
        estimator: glomap is the published protocol; sfm is a second opinion, in one trial.
        trials: How many reconstructions of each video to average.
        seed: The seed of the first trial. Each further trial takes the next number.
        cache: Where finished videos are kept, so that a run resumes. None keeps nothing.
        plot: A folder for a picture of each path against its reference.
        json: Where to save the figures, by video and by trial, and the settings.
    """
    report = evaluate_cameras(
        videos,
        reference,
        subset=subset,
        stride=stride,
        frames=frames,
        split=split,
        fit=fit,
        extra_frames=extra_frames,
        estimator=estimator,
        trials=trials,
        seed=seed,
        cache=cache,
        plot=plot,
    )
    print_report(report)
    write_json(json, report)
    if report["failed"] == report["videos"]:
        name, row = next(iter(report["per_video"].items()))
        raise InputError(f"{videos}: no video could be reconstructed ({name}: {row['notes'][0]})")


if __name__ == "__main__":
    run_command(main, "python -m eval.camera_metrics")
