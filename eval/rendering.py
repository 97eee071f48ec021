"""`python -m eval.rendering`: how well 3D caches draw unseen frames."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from clipset.errors import InputError
from clipset.store.collection import open_some_clips
from clipset.support.command import run_command
from clipset.support.terminal import counted
from eval.novel_views.protocol import FRAMES, Protocol, Task
from eval.novel_views.tables import print_report
from eval.report import Report, print_line, write_json
from models.cache3d import Representation

PICTURE_SUFFIXES = (".png", ".jpg", ".pdf", ".svg")
WEIGHT_FREE: tuple[Representation, ...] = ("gaussians", "points", "tsdf")
FIRST_AND_17TH = Protocol()


def evaluate_rendering(
    dataset: str | Path,
    protocol: Protocol = FIRST_AND_17TH,
    *,
    clips: Sequence[str] = (),
    subset: str | None = None,
    caches: Sequence[Representation] | None = None,
    mvsplat_weights: Path | None = None,
    score: Sequence[Path] = (),
    alexnet_weights: Path | None = None,
    picture: Path | None = None,
) -> Report:
    """Score the frames that each method draws. The first method's figures are the top-level keys.

    The arguments are the command's options, and the result is what its `--json` saves.

    Example:
        evaluate_rendering("dataset", caches=["gaussians"])["psnr"]  # In dB.
    """
    if picture is not None and picture.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{picture}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
    if caches is None:
        caches = (*WEIGHT_FREE, "mvsplat") if mvsplat_weights else WEIGHT_FREE
    tasks, too_short = _choose_tasks(dataset, protocol, clips, subset)
    from eval.novel_views import running  # After the checks, since torch is slow to import.

    methods = running.choose_methods(tasks, score, caches, mvsplat_weights)
    report = running.score_all(tasks, protocol.size, methods, alexnet_weights, picture)
    first = next(iter(methods))
    return {
        "method": first,
        **report["methods"][first],
        **report,
        "too_short": too_short,
        "without_depth": sorted({task.clip.id for task in tasks if not task.clip.has_depth}),
        "short_windows": sum(len(task.window.target) < FRAMES for task in tasks),
        "settings": {
            "output": str(dataset),
            "subset": subset,
            **asdict(protocol),
            "cameras": sorted({task.clip.depth_cameras for task in tasks}),
            "mvsplat_weights": mvsplat_weights and str(mvsplat_weights),
            **running.describe_machine(),
        },
    }


def _choose_tasks(
    dataset: str | Path, protocol: Protocol, clips: Sequence[str], subset: str | None
) -> tuple[list[Task], list[str]]:
    """The windows, and the ids of the clips that are too short for any."""
    found = open_some_clips(dataset, subset)
    try:
        chosen = [found[clip_id] for clip_id in dict.fromkeys(clips or found.ids)]
    except KeyError as error:
        raise InputError(error.args[0]) from None
    if not (tasks := protocol.tasks(chosen)):
        raise InputError(f"{dataset}: no clip is long enough for --context {protocol.context}")
    return tasks, sorted({clip.id for clip in chosen} - {task.clip.id for task in tasks})


def main(
    dataset: str,
    /,
    protocol: Protocol = FIRST_AND_17TH,
    clips: tuple[str, ...] = (),
    subset: str | None = None,
    caches: tuple[Representation, ...] | None = None,
    mvsplat_weights: Path | None = None,
    export: Path | None = None,
    score: tuple[Path, ...] = (),
    alexnet_weights: Path | None = None,
    picture: Path | None = None,
    json: Path | None = None,
) -> None:
    """Score the frames that 3D caches, or other methods, draw from a few views of each clip.

    Args:
        dataset: The folder or cloud URL that c2v annotate wrote.
        clips: Only the clips with these ids.
        subset: Only the clips of this subset from c2v curate.
        caches: The representations to score. By default all that have what they need.
        mvsplat_weights: MVSplat's re10k.ckpt.
        export: Score nothing, and write each window's views and cameras into this new folder.
        score: Folders of what other methods drew from an export, with a video for each window.
        alexnet_weights: torchvision's AlexNet, for LPIPS; by default in torch's hub cache.
        picture: Where to save a picture of the first clip's middle window.
        json: Where to save the figures, by clip and by window, and the settings.
    """
    if export is None:
        report = evaluate_rendering(
            dataset,
            protocol,
            clips=clips,
            subset=subset,
            caches=caches,
            mvsplat_weights=mvsplat_weights,
            score=score,
            alexnet_weights=alexnet_weights,
            picture=picture,
        )
        print_report(report)
    elif score or picture:
        raise InputError("--export scores nothing, so it does not go with --score or --picture")
    else:
        tasks, too_short = _choose_tasks(dataset, protocol, clips, subset)
        from eval.novel_views.export import export_all

        export_all(tasks, protocol.size, export)
        report = {"windows": len(tasks), "too_short": too_short, "settings": asdict(protocol)}
        print_line(
            f"{export} has {counted(len(tasks), 'window')}; score what is drawn with --score"
        )
    write_json(json, report)


if __name__ == "__main__":
    run_command(main, "python -m eval.rendering")
