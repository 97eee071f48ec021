"""The job's own stages on one bare video, in this process, and what they store."""

import tempfile
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

import clipset
from annotate.execution.clip_flow import ClipFlow
from annotate.execution.inline import InlineTasks, run_inline
from annotate.geometry.interface import GeometryError
from annotate.geometry.sfm import BACKEND
from annotate.planning.clips import ClipPlan, plan_together
from annotate.planning.holdings import Origin
from annotate.rows import RowAssembler, provenance
from annotate.settings import Settings
from benchmarks import verdicts
from benchmarks.truth import read_truth
from clipset.formats.reading import Source
from clipset.room.dataset import write_rows
from clipset.store.schema import SCHEMA
from clipset.video import frame_times_us
from clipset.video.media import Video


@dataclass(frozen=True)
class Outcome:
    name: str
    stored: float
    """The share of its frames that are in clips of more than one frame."""
    clips: int
    """Into how many it was split, stored or not."""
    errors: verdicts.Errors
    notes: list[str]
    """The flags of its clips, and the reasons for rejections."""
    cpu_seconds: float

    @property
    def verdict(self) -> verdicts.Verdict:
        return verdicts.verdict(self.errors, self.stored)


@dataclass(frozen=True)
class _WatchedAssembler(RowAssembler):
    """A row does not say how its frames were rectified, and the true depth must follow them."""

    rectifiers: list[verdicts.Rectify] = field(default_factory=list)

    def join(self, plan: ClipPlan, solution: Any, *rest: Any, **named: Any) -> Any:
        self.rectifiers.append(partial(solution.for_chunk(0).undistort, nearest=True))
        return super().join(plan, solution, *rest, **named)


def judge_video(video: Path, **options: Any) -> Outcome:
    """Annotate it without its pose file, with these `Settings`, and compare with the truth."""
    settings = Settings(
        geometry="sfm", captioner="none", chunk_overlap=BACKEND.min_overlap, **options
    )
    started = time.process_time()
    (planned,) = plan_together([Source(video.stem, video.parent, Video(video))], settings)
    if isinstance(planned, Exception):
        return Outcome(video.stem, 0, 0, {}, [str(planned)], time.process_time() - started)
    plans, rows, rectifiers, notes = planned[0], [], {}, []
    for plan in plans:
        origin = Origin(video.stem, len(plans), "", "", "")
        place = {"source": video.name, "split": None}
        assembler = _WatchedAssembler(settings, place, origin, provenance(settings))
        try:
            row, _ = run_inline(ClipFlow(settings, BACKEND, InlineTasks()).run(plan, assembler))
        except GeometryError as error:
            notes.append(str(error))
        else:
            rows.append(pa.Table.from_batches([pa.ipc.read_record_batch(row, SCHEMA)]))
            rectifiers[plan.id] = assembler.rectifiers[-1]
    seconds = time.process_time() - started

    truth, has_depth, errors, stored = read_truth(video), options.get("depth") != "none", [], 0
    with tempfile.TemporaryDirectory() as folder:
        write_rows(folder, rows)
        for clip in clipset.open(folder) if rows else ():
            errors.append(verdicts.clip_errors(clip, truth, rectifiers[clip.id], has_depth))
            notes += [flag for flag in clip.flags if flag not in notes]
            stored += len(clip) if len(clip) > 1 else 0
    share = stored / len(frame_times_us(video))
    return Outcome(video.stem, share, len(plans), verdicts.worst(errors), notes, seconds)
