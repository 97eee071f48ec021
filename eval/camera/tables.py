"""What `eval.camera_metrics` prints."""

from eval.camera.path_errors import LABELS
from eval.failures import is_failure
from eval.report import (
    MAX_LISTED,
    Report,
    exposure_mark,
    print_line,
    print_notes,
    print_summary,
    print_table,
)

_OTHER_MEANS = {
    "without_poor": "Without the poor reconstructions",
    "no_motion": "A motionless camera in every video",
}


def print_report(report: Report) -> None:
    missing, mark = report["missing"] or {}, exposure_mark(report)
    _print_videos(report["per_video"] | missing, mark)
    print_line(
        f"Videos: {report['videos']}, of which {report['failed']} failed, "
        f"{report['partly_registered']} partly registered in some trial, {report['poor']} poor, "
        f"{report['frozen']} frozen; {report['from_cache']} from the cache."
        + f" Missing: {len(missing)} more."
        * bool(missing)
    )
    if focals := [row["focal_px"] for row in report["per_video"].values() if row.get("focal_px")]:
        span = " to ".join(dict.fromkeys(f"{focal:.1f}" for focal in (min(focals), max(focals))))
        print_line(f"Focal length: {span} pixels.")
    print_line(
        f"Estimator: {report['settings']['estimator']}. Errors are sums over a video's frames, "
        "in radians and in shares of each path's reach."
    )
    if len(counts := report["frame_counts"]) > 1:
        print_line(f"The videos have {counts[0]} to {counts[-1]} frames: longer ones score worse.")
    print_summary(report, LABELS)
    if report["cam_mc_all"] is None:
        print_line("Every video failed or froze, so there is no mean of all.")
    elif missing or any(map(is_failure, report["per_video"].values())):
        print_line(
            "In the mean of all, a failed, frozen or missing video scores as a motionless camera, "
            "or as the other videos' mean if that is worse."
        )
    print_table(
        [mark or "Other means", *LABELS.values()],
        ([label, *report[key].values()] for key, label in _OTHER_MEANS.items()),
    )
    print_notes(report)
    if report["poor"] and report["settings"]["estimator"] == "glomap":
        print_line("The scores of poor reconstructions may be wrong; compare with --estimator sfm.")


def marked_notes(row: Report) -> list[str]:
    return [*row["notes"], *["trained on"] * bool(row.get("exposed"))]


def _print_videos(rows: dict[str, Report], mark: str) -> None:
    """All of a few videos; of many, those with a note, failures first."""
    names = list(rows)
    if len(rows) > MAX_LISTED:
        names = sorted((n for n in rows if rows[n]["notes"]), key=lambda n: not rows[n]["failed"])
    print_table(
        [mark or "Video", *LABELS.values(), "RotErr sd", "Trials", "Focal", "Notes"],
        ([name, *_cells(rows[name])] for name in names[:MAX_LISTED]),
    )
    if len(rows) > MAX_LISTED:
        shown = min(len(names), MAX_LISTED)
        print_line(f"Shown: {shown} of the {len(names)} videos with a note. --json holds them all.")


def _cells(row: Report) -> list[object]:
    return [
        *(row[key] for key in LABELS),
        row.get("rot_err_std"),
        f"{row.get('solved_trials', 0)}/{len(row['trials'])}",
        row.get("focal_px") and f"{row['focal_px']:.1f}",
        "failed: " * row["failed"] + "; ".join(marked_notes(row)),
    ]
