"""`python -m eval.annotations`: the cameras, depth and captions of an annotation run."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from clipset.errors import InputError
from clipset.store.storage import Location
from clipset.support.command import run_command
from eval.dataset import caption_check
from eval.dataset.failures import summarise_with_failures
from eval.dataset.tables import LABELS, print_report
from eval.pose_errors import AUC_FRAMES
from eval.report import Report, progress_bar, write_json
from eval.statistics import summarise

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet

Rows = dict[str, dict[str, float]]


class NotComputedError(Exception):
    """A measure cannot be had, and the others can."""


def evaluate_annotations(
    dataset: str | Location,
    *,
    subset: str | None = None,
    sensor_depth: str | Path | None = None,
    captions: str | Path | None = None,
    clip_weights: str = caption_check.LAION_VIT_L,
    candidates: int = caption_check.CANDIDATES,
) -> Report:
    """Score a dataset's cameras, depth and captions.

    The arguments are the command's options, and the result is what its `--json` saves.

    Example:
        evaluate_annotations("dataset", clip_weights="none")["rra_5_all"]  # In percent.
    """
    from annotate.captions import read_caption_file
    from clipset.formats.sensor_depth import find_depth_folders
    from clipset.store.collection import open_some_clips
    from eval.dataset.cameras import camera_errors, motion_statistics, statistics_by_split
    from eval.dataset.sensor_depth import sensor_errors

    clips = open_some_clips(dataset, subset)
    if candidates < 2:
        raise InputError("--candidates must be at least 2")
    others = None if captions is None else read_caption_file(captions)
    depth_folders = {} if sensor_depth is None else find_depth_folders(Path(sensor_depth), clips)

    rows: Rows = {}
    motions = []
    with progress_bar() as progress:
        for clip in progress.track(clips, total=len(clips), description="Scoring"):
            motion = motion_statistics(clip)
            motions.append((clip.split, motion))
            rows[clip.id] = motion | camera_errors(clip)
            if clip.id in depth_folders:
                rows[clip.id] |= sensor_errors(clip, depth_folders[clip.id])
    not_computed = {}
    if not _count(rows, "rra_5"):
        not_computed["cameras"] = "no clip has both estimated and reference cameras"
    if sensor_depth is None:
        not_computed["depth"] = "no --sensor-depth was given"
    try:
        for clip_id, scores in _caption_scores(clips, others, clip_weights, candidates).items():
            rows[clip_id] |= scores
    except NotComputedError as reason:
        not_computed["captions"] = str(reason)
    return {
        **summarise_with_failures(rows, clips, others),
        **summarise(list(rows.values()), list(LABELS)),
        "clips": len(clips),
        "rejected": len(clips.rejected),
        "camera_clips": _count(rows, "rra_5"),
        "depth_clips": _count(rows, "depth_coverage"),
        "caption_clips": _count(rows, "frame_to_caption"),
        "not_computed": not_computed,
        "statistics": statistics_by_split(motions),
        "per_clip": rows,
        "settings": {
            "output": str(dataset),
            "subset": subset,
            "sensor_depth": sensor_depth and str(sensor_depth),
            "captions": captions and str(captions),
            "clip_weights": str(clip_weights),
            "candidates": min(candidates, _count(rows, "frame_to_caption")),
            "auc_frames": AUC_FRAMES,
            "annotation": clips[0].provenance,
        },
    }


def _count(rows: Rows, key: str) -> int:
    return sum(key in row for row in rows.values())


def _caption_scores(
    clips: "ClipSet", others: dict[str, str] | None, weights: str, candidates: int
) -> Rows:
    """With `others`, only clips that have both captions count, so that the scores compare."""
    captions = {
        clip.id: clip.caption
        for clip in clips
        if clip.caption and (others is None or clip.id in others)
    }
    if len(captions) < 2:
        also = "" if others is None else " and one in --captions"
        raise NotComputedError(f"fewer than two clips have a caption{also}")
    if weights == "none":
        raise NotComputedError("--clip-weights is none")
    if find_spec("open_clip") is None:
        raise NotComputedError("open_clip is missing: pip install open_clip_torch")
    try:
        path = caption_check.locate_weights(weights)
    except InputError as error:
        raise NotComputedError(f"{error} (--clip-weights)") from error
    encoder = caption_check.Encoder(path)
    with progress_bar() as progress:
        ids = progress.track(captions, description="Embedding")
        frames = encoder.images(clips[clip_id].frames(0) for clip_id in ids)
    ours = encoder.texts(captions.values())
    pairs = {"frame_to_caption": (frames, ours)}
    if others is not None:
        theirs = encoder.texts(others[clip_id] for clip_id in captions)
        pairs["frame_to_other_caption"] = frames, theirs
        pairs["caption_to_other_caption"] = ours, theirs
    scores = {
        key: caption_check.similarity(*pair, encoder.logit_scale, candidates)
        for key, pair in pairs.items()
    }
    return {
        clip_id: {key: float(values[index]) for key, values in scores.items()}
        for index, clip_id in enumerate(captions)
    }


def main(
    dataset: str,
    /,
    subset: str | None = None,
    sensor_depth: Path | None = None,
    captions: Path | None = None,
    clip_weights: str = caption_check.LAION_VIT_L,
    candidates: int = caption_check.CANDIDATES,
    json: Path | None = None,
) -> None:
    """Check an annotation run: cameras against the reference, depth and captions.

    Args:
        dataset: The folder or cloud URL that c2v annotate wrote.
        subset: Only the clips of this subset of c2v curate, such as good or good/test.
        sensor_depth: The run's input, where clips have depth/<timestamp>.png in millimetres.
        captions: A second set of captions to compare with, as c2v annotate --captions takes.
        clip_weights: A Hugging Face id, an open_clip folder, the LAION-2B ViT-L-14 file, or none.
        candidates: Among how many captions a clip's own must be singled out.
        json: Where to save the figures, by clip, and the settings.
    """
    report = evaluate_annotations(
        dataset,
        subset=subset,
        sensor_depth=sensor_depth,
        captions=captions,
        clip_weights=clip_weights,
        candidates=candidates,
    )
    print_report(report)
    write_json(json, report)


if __name__ == "__main__":
    run_command(main, "python -m eval.annotations")
