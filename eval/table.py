"""`python -m eval.table`: a paper's table of results, from folders of generated videos."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal

from clipset.errors import InputError
from clipset.store.storage import Location, locate
from clipset.support.command import run_command
from eval.camera.summary import TRIALS, Estimator, check_settings, score_pairing
from eval.method import CACHES
from eval.report import Report, write_json
from eval.results.alike import require_same_targets
from eval.results.entries import MOTIONLESS, REAL, find_entries, model_names
from eval.results.legend import legend, notes
from eval.results.rows import score_entries
from eval.results.writing import as_csv, as_latex, as_markdown
from eval.videos import ExtraFrames, Fit

_FILES = "markdown", "csv", "latex", "json"


def make_table(
    folders: Sequence[str | Path],
    *,
    names: Sequence[str] = (),
    baseline: str | None = None,
    targets: str | Location | None = None,
    reference: str | Location | None = None,
    split: str | Location | None = None,
    stride: int | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    skip_first: bool = False,
    max_size: int | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    i3d_weights: str | Path | None = None,
    alexnet_weights: str | Path | None = None,
    cache: str | Path | None = CACHES,
) -> Report:
    """Score each folder's videos, beside real footage and a motionless camera.

    The arguments are the command's options, and the result is what its `--json` saves.

    Example:
        make_table(["out/implicit", "out/explicit"])["rows"][1]["cam_mc_all"]
    """
    check_settings(estimator, trials, seed)
    if not (paths := list(map(Path, folders))):
        raise InputError("give at least one folder of generated videos")
    models = list(names) or model_names(paths)
    if not len(paths) == len(models) == len(set(models) - {REAL, MOTIONLESS}):
        raise InputError(f"--names must give each of the {len(paths)} folders a name of its own")
    base = _baseline_number(baseline, models, paths)
    frame_cache, camera_cache = (
        None if cache is None else Path(cache, name) for name in ("video_metrics", "camera_metrics")
    )
    pixels, poses = (None if each is None else locate(each) for each in (targets, reference))
    how = {"split": split, "fit": fit, "extra_frames": extra_frames}
    entries = find_entries(paths, models, pixels, poses, stride, **how)
    require_same_targets(entries)
    from eval.video.scorer import VideoScorer  # After the checks, since torch is slow to import.

    scorer = VideoScorer(i3d_weights, alexnet_weights, max_size, frame_cache)
    method: dict = {"estimator": estimator, "trials": trials, "seed": seed}
    with ExitStack() as ray:
        score_cameras = partial(score_pairing, **method, cache=camera_cache, keep_ray=ray)
        results = score_entries(entries, scorer, skip_first, score_cameras)
    given = {"targets": targets, "reference": reference, "split": split}
    report: Report = {
        "rows": [each.row(None if each is results[base] else results[base]) for each in results],
        "models": models,
        "baseline": models[base],
        "reports": {each.entry.name: each.reports for each in results},
        "settings": {key: None if path is None else str(path) for key, path in given.items()}
        | {"folders": list(map(str, folders)), "stride": stride, "skip_first": skip_first}
        | method
        | scorer.settings,
    }
    return report | {"legend": legend(report), "notes": notes(report)}


def _baseline_number(baseline: str | None, models: list[str], folders: list[Path]) -> int:
    if baseline is None or baseline in models:
        return models.index(baseline or models[0])
    if (path := Path(baseline).resolve()) in (resolved := [each.resolve() for each in folders]):
        return resolved.index(path)
    raise InputError(f"--baseline {baseline} is none of {', '.join(models)}")


def main(
    folders: list[Path],
    /,
    names: tuple[str, ...] = (),
    baseline: str | None = None,
    targets: str | None = None,
    reference: str | None = None,
    split: str | None = None,
    stride: int | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    skip_first: bool = False,
    max_size: int | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    i3d_weights: Path | None = None,
    alexnet_weights: Path | None = None,
    cache: Path | None = CACHES,
    markdown: Path | None = None,
    csv: Path | None = None,
    latex: Path | None = None,
    json: Path | None = None,
) -> None:
    """Print a table with a row for each model: video quality, camera errors and failures.

    Args:
        folders: Folders of c2v generate, or of any model's videos.
        names: The models' names, one for each folder. By default they are the folders'.
        baseline: The model that the others are tested against. By default it is the first.
        targets: The real videos, or a dataset, in place of those of c2v generate.
        reference: The pose files, or a dataset, in place of those of c2v generate.
        split: The split.json that names the frames of each clip that the videos show.
        stride: In place of --split, the videos show every STRIDE-th frame of their references.
        fit: Whether videos of another shape than their references were cropped or stretched.
        extra_frames: If a video is too long, drop its last frames or take evenly spread ones.
        skip_first: Leave each video's first frame out of the published protocol's means too.
        max_size: Shrink frames to this long side, to compare models of different sizes.
        estimator: glomap is the published protocol; sfm is a second opinion, in one trial.
        trials: How many reconstructions of each video to average.
        seed: The seed of the first trial. Each further trial takes the next number.
        i3d_weights: VideoGPT's i3d_pretrained_400.pt, for FVD; by default in torch's hub cache.
        alexnet_weights: torchvision's AlexNet, for LPIPS; by default in torch's hub cache.
        cache: Where each video's scores are kept, so that none is computed twice.
        markdown: Where to save the table as it is printed.
        csv: Where to save every figure, with a line for each model.
        latex: Where to save the table for a paper. It needs booktabs and graphicx.
        json: Where to save the rows, each model's reports and the settings.
    """
    report = make_table(**{name: value for name, value in locals().items() if name not in _FILES})
    print(as_markdown(report), end="")
    write_json(json, report)
    for writer, path in (as_markdown, markdown), (as_csv, csv), (as_latex, latex):
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(writer(report), encoding="utf-8")


if __name__ == "__main__":
    run_command(main, "python -m eval.table")
