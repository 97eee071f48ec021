"""What `eval.annotations` prints."""

from eval.pose_errors import POSE_LABELS
from eval.report import MAX_LISTED, Report, print_line, print_notes, print_summary, print_table

CAMERA_LABELS = POSE_LABELS | {
    "ate_rmse": "ATE (reference units)",
    "focal_error": "Focal length error (%)",
}
DEPTH_LABELS = {
    "depth_coverage": "Depth: share of the sensor's pixels covered",
    "depth_median_relative_error": "Depth: median relative error",
    "depth_within_1_25": "Depth: share within a factor 1.25",
    "aligned_depth_median_relative_error": "Depth, scale fitted: median relative error",
    "aligned_depth_within_1_25": "Depth, scale fitted: share within a factor 1.25",
}
CAPTION_LABELS = {
    "frame_to_caption": "CLIP: first frame to caption",
    "frame_to_other_caption": "CLIP: first frame to other caption",
    "caption_to_other_caption": "CLIP: caption to other caption",
}
LABELS = CAMERA_LABELS | DEPTH_LABELS | CAPTION_LABELS

_STATISTICS = {
    "length_s": "Length (s)",
    "displacement": "Displacement",
    "reference_displacement": "Displacement, reference",
    "rotation_degrees": "Rotation (degrees)",
    "reference_rotation_degrees": "Rotation, reference (degrees)",
}
_CLIP_COLUMNS = ("rra_5", "rta_5", "auc_30", "ate_rmse", "focal_error")


def print_report(report: Report) -> None:
    print_line(
        f"Clips: {report['clips']}; rejected: {report['rejected']}. "
        f"Scored: cameras of {report['camera_clips']}, depth of {report['depth_clips']}, "
        f"captions of {report['caption_clips']}."
    )
    splits = report["statistics"]
    rows = [["Clips", *(figures["clips"] for figures in splits.values())]]
    for key, label in _STATISTICS.items():
        if key in splits["all"]:
            rows.append([label, *(_spread(figures.get(key)) for figures in splits.values())])
    print_table(["Mean ± sd", *splits], rows)
    scored = {name: row for name, row in report["per_clip"].items() if "rra_5" in row}
    if 0 < len(scored) <= MAX_LISTED:
        print_table(
            ["Clip", *(LABELS[key] for key in _CLIP_COLUMNS)],
            ([name, *(row[key] for key in _CLIP_COLUMNS)] for name, row in scored.items()),
        )
    if any(report[key] is not None for key in LABELS):
        print_summary(report, LABELS, beside="Of scored clips")
        if failed := report["failed"]:
            print_line(
                f"Clips that the annotation failed on: {failed}. They score 0 in the percentages, "
                "shares and CLIP scores, and are left out of the errors."
            )
    print_notes(report)


def _spread(figure: dict[str, float] | None) -> str | None:
    return None if figure is None else f"{figure['mean']:.2f} ± {figure['std']:.2f}"
