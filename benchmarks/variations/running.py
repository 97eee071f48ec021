"""Making the cases' videos and judging them, in this process or in several."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2

from benchmarks.in_process import judge_video
from benchmarks.variations.cases import Case
from benchmarks.verdicts import Outcome


def run_cases(
    cases: list[Case], data: Path, footage: Path, depth: str, processes: int
) -> Iterator[Outcome]:
    """In the order of `cases`. A video that the folder `footage` holds is not made again."""
    run = partial(_run, data, footage, depth)
    if processes == 1:
        yield from map(run, cases)
        return
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(run, cases)


def _run(data: Path, footage: Path, depth: str, case: Case) -> Outcome:
    cv2.setNumThreads(1)
    if not (video := footage / "clips" / case.name / f"{case.name}.mp4").exists():
        case.footage(data).save(video)
    return judge_video(video, depth=depth)
