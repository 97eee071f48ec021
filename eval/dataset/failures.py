"""The figures `<key>_all`, in which a clip that the annotation failed on scores 0."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING

from eval.failures import headline
from eval.pose_errors import POSE_LABELS
from eval.report import Report
from eval.statistics import summarise

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet

# The other rejections are the input's fault: no annotator could have stored those clips.
ANNOTATOR_FAULTS = frozenset({"bad geometry", "crash", "hang", "out of memory", "internal error"})
# Errors have no worst value, so only these count failures.
GEOMETRY_SCORES = (*POSE_LABELS, "depth_coverage", "depth_within_1_25", "aligned_depth_within_1_25")
CAPTION_SCORES = "frame_to_caption", "caption_to_other_caption"


def summarise_with_failures(
    rows: Mapping[str, Mapping[str, float]], clips: "ClipSet", other_captions: Container[str] | None
) -> Report:
    """A failure is a rejected clip, one without depth where the sensor has some, or no caption."""
    rejected = {each["id"] for each in clips.rejections if each["kind"] in ANNOTATOR_FAULTS}
    lacking = {key: set(rejected) for key in GEOMETRY_SCORES}
    lacking |= {key: set[str]() for key in CAPTION_SCORES}
    for clip in clips:
        if rows[clip.id].get("depth_coverage") == 0:
            lacking["aligned_depth_within_1_25"].add(clip.id)
            if clip.scale_source == "reference":
                lacking["depth_within_1_25"].add(clip.id)
        if not clip.caption and (other_captions is None or clip.id in other_captions):
            for key in CAPTION_SCORES:
                lacking[key].add(clip.id)
    summary: Report = {}
    failed: set[str] = set()
    for key, ids in lacking.items():
        scores = [row[key] for row in rows.values() if key in row]
        if scores:
            scores += [0.0] * len(ids)
            failed |= ids
        summary |= summarise([{headline(key): score} for score in scores], [headline(key)])
    return summary | {"failed": len(failed)}
