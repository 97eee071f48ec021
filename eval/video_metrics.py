"""`python -m eval.video_metrics`: FVD, SSIM, LPIPS, PSNR and MSE of generated videos."""

from pathlib import Path
from typing import Literal

from clipset.errors import InputError
from clipset.store.storage import Location, locate
from clipset.support.command import run_command
from eval.camera.reference_files import is_dataset
from eval.camera.references import pair_with_references
from eval.generated import GENERATED, TARGETS, part_of
from eval.report import Report, print_frame_scores, print_line, write_json
from eval.video.pairs import pair_with_clips, pair_with_folder
from eval.video.summary import LABELS, score_pairs
from eval.videos import ExtraFrames, Fit


def evaluate_videos(
    generated: str | Path,
    targets: str | Location,
    *,
    split: str | Location | None = None,
    stride: int | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    skip_first: bool = False,
    max_size: int | None = None,
    i3d_weights: str | Path | None = None,
    alexnet_weights: str | Path | None = None,
) -> Report:
    """Score each generated video against the target of the same name.

    The arguments are the command's options, and the result is what its `--json` saves.

    Example:
        evaluate_videos("out/generated", "out/targets")["psnr_all"]  # In dB.
    """
    videos, source = part_of(Path(generated), GENERATED), locate(targets)
    if is_dataset(source):
        how: dict = {"split": split, "fit": fit, "extra_frames": extra_frames}
        paired = pair_with_clips(pair_with_references(videos, source, None, stride, None, **how))
    elif split is not None or stride is not None:
        raise InputError(f"{targets}: is no dataset, whose frames --split and --stride choose")
    else:
        paired = pair_with_folder(videos, part_of(Path(str(source)), TARGETS), extra_frames)
    from eval.video.scorer import VideoScorer  # After the checks, since torch is slow to import.

    scorer = VideoScorer(i3d_weights, alexnet_weights, max_size)
    report, _ = score_pairs(paired, scorer, skip_first)
    given = {"generated": str(generated), "targets": str(targets), "split": split and str(split)}
    return report | {"settings": given | {"skip_first": skip_first} | scorer.settings}


def main(
    generated: Path,
    targets: str,
    /,
    split: str | None = None,
    stride: int | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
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
        targets: The real videos, with the same names, frame counts and sizes; or a dataset.
        split: With a dataset: the split.json that names each clip's target frames.
        stride: In place of --split, the videos show every STRIDE-th frame of their clips.
        fit: Whether videos of another shape than their references were cropped or stretched.
        extra_frames: If a video is too long, drop its last frames or take evenly spread ones.
        i3d_weights: VideoGPT's i3d_pretrained_400.pt, for FVD; by default in torch's hub cache.
        alexnet_weights: torchvision's AlexNet, for LPIPS; by default in torch's hub cache.
        plot: Where to save a picture of the measures by frame index.
        json: Where to save the figures, by video and by frame index, and the settings.
        skip_first: Leave each video's first frame, which the model was given, out of the
            published protocol's means too.
        max_size: Shrink frames to this long side, to compare models of different sizes.
    """
    report = evaluate_videos(
        generated,
        targets,
        split=split,
        stride=stride,
        fit=fit,
        extra_frames=extra_frames,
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
