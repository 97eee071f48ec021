"""Finished estimates, kept by the content of their inputs: a run resumes, and none goes stale."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np

from eval.camera.references import PosedVideo
from eval.camera.trial import Estimate, Trial
from eval.method import DECODING_SOURCES, ResultCache, method_digest

# The code that an estimate passes through, whichever the estimator.
COMMON_SOURCES = (
    "eval.camera",
    "eval.pose_errors",
    "eval.video.degeneracy",
    "clipset.cameras",
    *DECODING_SOURCES,
)


class EstimateCache:
    def __init__(self, folder: Path, settings: dict[str, object], sources: Iterable[str]) -> None:
        """An estimate depends on its video, `settings`, and the modules named in `sources`."""
        self._results = ResultCache(folder, settings, (*COMMON_SOURCES, *sources))

    def key(self, posed: PosedVideo) -> str:
        lens = self._lens_estimator if posed.intrinsics is None else posed.intrinsics[0].tobytes()
        return self._results.key(lens, posed.video.digest())

    def get(self, key: str) -> Estimate | None:
        if (fields := self._results.get(key)) is None:
            return None
        return Estimate(**fields | {"trials": [_trial(**trial) for trial in fields["trials"]]})

    def put(self, key: str, estimate: Estimate) -> None:
        self._results.put(key, asdict(estimate))

    @cached_property
    def _lens_estimator(self) -> bytes:
        """It finds the focal length that a reference lacks, for every estimator."""
        from eval.camera import sfm

        return method_digest(sfm.OPTIONS, sfm.SOURCES).digest()


def _trial(camera_from_world: list | None, registered: int, problem: str) -> Trial:
    cameras = None if camera_from_world is None else np.array(camera_from_world)
    return Trial(cameras, registered, problem)
