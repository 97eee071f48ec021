"""Estimating the cameras of many videos on Ray: a task to prepare each, and one for each trial."""

from contextlib import ExitStack
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import Any

import numpy as np

from annotate.execution.cluster import ray_session
from annotate.execution.failures import TaskError
from annotate.execution.tasks import Tasks, cluster_cpus, for_each, gather, run_to_end
from clipset.errors import VideoError
from eval.camera.cache import EstimateCache
from eval.camera.framing import centre_crop
from eval.camera.path_errors import motionless
from eval.camera.references import PosedVideo
from eval.camera.trial import Estimate, Trial
from eval.report import progress_bar
from eval.video.degeneracy import is_frozen
from eval.videos import Video

# A task takes under a second for each frame of this size; one that takes this long has hung.
BASE_PIXELS = 256 * 256
HANG_S_PER_FRAME = 30.0
MAX_THREADS = 8


def estimate_all(
    videos: dict[str, PosedVideo],
    estimator: str,
    seeds: list[int],
    cache: EstimateCache | None,
    keep_ray: ExitStack | None = None,
) -> tuple[dict[str, Estimate], int]:
    """The estimates by name, and how many of them the cache held.

    If Ray must be started, it runs until `keep_ray` closes, for further calls to use.
    """
    keys = {name: cache.key(posed) for name, posed in videos.items()} if cache else {}
    estimates = {name: found for name, key in keys.items() if cache and (found := cache.get(key))}
    # The longest go first, so that the last cores do not wait for one of them.
    pending = sorted(videos.keys() - estimates.keys(), key=lambda n: (-len(videos[n].frames), n))
    if not pending:
        return estimates, len(estimates)

    if keep_ray is not None:
        keep_ray.enter_context(ray_session())
    with ray_session(), progress_bar() as progress:
        bar = progress.add_task("Reconstructing", total=len(videos), completed=len(estimates))
        threads = min(MAX_THREADS, max(1, cluster_cpus() // len(pending)))

        async def handle(name: str) -> None:
            estimates[name], is_lasting = await _estimate(videos[name], estimator, seeds, threads)
            # A video may have been replaced in the hours since its key was made.
            if cache and is_lasting and cache.key(videos[name]) == keys[name]:
                cache.put(keys[name], estimates[name])
            progress.advance(bar)

        run_to_end(for_each(pending, handle, window=2 * cluster_cpus()))
    return estimates, len(videos) - len(pending)


def load_estimator(name: str) -> ModuleType:
    """A module with `prepare`, `solve`, its `OPTIONS` and the further `SOURCES` that it runs."""
    return import_module(f"eval.camera.{name}")


async def _estimate(
    posed: PosedVideo, estimator: str, seeds: list[int], threads: int
) -> tuple[Estimate, bool]:
    """The estimate, and whether it is worth keeping: a crash may be the machine's fault."""
    frame_count, focal_px, faults = len(posed.frames), None, []
    tasks = Tasks(HANG_S_PER_FRAME * frame_count)

    async def trial(prepared: Any, seed: int) -> Trial:
        try:
            return await tasks.run(load_estimator(estimator).solve, prepared, seed)
        except TaskError as error:
            faults.append(error)
            return Trial(problem=str(error))

    try:
        height, width, frozen = await tasks.run(size_and_is_frozen, posed.video)
        if posed.intrinsics is None:
            intrinsics = await tasks.run(load_estimator("sfm").estimate_intrinsics, posed.video)
        else:
            intrinsics = centre_crop(posed.intrinsics[0], height, width)
        focal_px = float(intrinsics[0, 0] * width)
        if frozen:
            return Estimate([Trial(motionless(frame_count), frame_count)], focal_px, True), True
        tasks.time_limit_s *= max(1.0, height * width / BASE_PIXELS)
        prepared = await tasks.store(prepare, estimator, posed.video, intrinsics, threads)
    except (TaskError, VideoError) as error:
        return Estimate([Trial(problem=str(error))], focal_px), False
    trials = await gather(trial(prepared, seed) for seed in seeds)
    return Estimate(trials, focal_px), not faults


def size_and_is_frozen(video: Video) -> tuple[int, int, bool]:
    frames = video.frames()
    first = next(frames)
    return first.shape[0], first.shape[1], is_frozen(chain([first], frames))


def prepare(estimator: str, video: Video, intrinsics: np.ndarray, threads: int) -> Any:
    return load_estimator(estimator).prepare(video.frames(), intrinsics, threads)
