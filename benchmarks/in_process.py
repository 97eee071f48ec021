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
from benchmarks.verdicts import Outcome, Rectify, judge_clips
from clipset.formats.reading import Source
from clipset.room.dataset import write_rows
from clipset.store.schema import SCHEMA
from clipset.video.media import Video


@dataclass(frozen=True)
class _WatchedAssembler(RowAssembler):
    """A row does not say how its frames were rectified, and the true depth must follow them."""

    rectifiers: list[Rectify] = field(default_factory=list)

    def join(self, plan: ClipPlan, solution: Any, *rest: Any, **named: Any) -> Any:
        self.rectifiers.append(partial(solution.for_chunk(0).undistort, nearest=True))
        return super().join(plan, solution, *rest, **named)


def judge_video(video: Path, **options: Any) -> Outcome:
    """Annotate it without its pose file, with these `Settings`, and compare with the truth.

    The time is that of the processor.
    """
    settings = Settings(
        geometry="sfm", captioner="none", chunk_overlap=BACKEND.min_overlap, **options
    )
    started = time.process_time()
    (planned,) = plan_together([Source(video.stem, video.parent, Video(video))], settings)
    if isinstance(planned, Exception):
        return judge_clips(video, [], [str(planned)], time.process_time() - started)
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
            rows.append(pa.Table.from_batches([pa.ipc.read_record_batch(row.content, SCHEMA)]))
            rectifiers[plan.id] = assembler.rectifiers[-1]
    seconds = time.process_time() - started

    with tempfile.TemporaryDirectory() as folder:
        write_rows(folder, rows)
        clips = list(clipset.open(folder)) if rows else []
        return judge_clips(video, clips, notes, seconds, rectifiers)
