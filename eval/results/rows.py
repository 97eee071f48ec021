"""Scoring every entry, and the two bounds, into the rows of the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from eval.camera.path_errors import LABELS as CAMERA_LABELS
from eval.camera.references import Pairing
from eval.failures import Row, headline, is_failure
from eval.report import Report
from eval.results.alike import require_same_pixels
from eval.results.entries import MOTIONLESS, Entry, motionless_frames, real_footage, source_videos
from eval.results.figures import Figures
from eval.video.summary import LABELS as FRAME_LABELS
from eval.video.summary import score_pairs

if TYPE_CHECKING:
    from eval.video.scorer import VideoScorer


@dataclass
class Result:
    entry: Entry
    figures: Figures
    reports: dict[str, Report] = field(default_factory=dict)

    def add_frames(self, scorer: "VideoScorer", skip_first: bool) -> None:
        if self.entry.frames:
            report, features = score_pairs(self.entry.frames, scorer, skip_first)
            self.reports["video_metrics"] = report
            self.figures.add_scores(self.entry, report, list(FRAME_LABELS))
            self.figures.add_features(self.entry, report["fvd"], features)

    def add_cameras(self, report: Report) -> None:
        self.reports["camera_metrics"] = report
        self.figures.add_scores(self.entry, report, list(CAMERA_LABELS))

    def row(self, baseline: "Result | None") -> Row:
        """A video counts as failed if either kind of measure failed it, or if it is missing."""
        rows = [
            (name, row)
            for report in self.reports.values()
            for name, row in (report["per_video"] | (report["missing"] or {})).items()
        ]
        targets = {self.entry.target_of(name) for name, _ in rows}
        depths = sorted({row["depth"] for _, row in rows if row.get("depth")})
        return {
            "model": self.entry.name,
            "videos": len({name for name, _ in rows}),
            "targets": len(targets),
            "source_videos": len(set(map(self.figures.source_of, targets))),
            "depth": ", ".join(depths) or None,
            "failed": len({name for name, row in rows if is_failure(row)}),
            "exposed": len({name for name, row in rows if row.get("exposed")}),
            **self.figures.columns(baseline.figures if baseline else None),
        }


def score_entries(
    entries: Sequence[Entry],
    scorer: "VideoScorer",
    skip_first: bool,
    score_cameras: Callable[[Pairing], Report],
) -> list[Result]:
    """Those of the entries, and then of the bounds. Cameras come last, since they take longest."""
    sources = source_videos(entries)
    results = [Result(entry, Figures(sources)) for entry in entries]
    for result in results:
        result.add_frames(scorer, skip_first)
    if real := real_footage(entries):
        require_same_pixels(entries, [result.reports["video_metrics"] for result in results])
        results.append(Result(real, Figures(sources)))
        results[-1].add_frames(scorer, skip_first)
    for result in results:
        if result.entry.cameras:
            result.add_cameras(score_cameras(result.entry.cameras))
    frames = motionless_frames(real.frames) if real and real.frames else None
    still = Result(Entry(MOTIONLESS, frames, None), Figures(sources))
    still.add_frames(scorer, skip_first=True)  # Its first frame is the target's own: 100 dB.
    if any(entry.cameras for entry in entries):
        still.add_cameras(_without_motion(results))
    return [*results, still]


def _without_motion(results: Sequence[Result]) -> Report:
    rows = {
        result.entry.target_of(name): row["no_motion"]
        for result in results
        for name, row in result.reports.get("camera_metrics", {}).get("per_video", {}).items()
        if "no_motion" in row
    }
    per_video = {
        name: errors | {headline(key): error for key, error in errors.items()}
        for name, errors in rows.items()
    }
    return {"per_video": per_video, "missing": None}
