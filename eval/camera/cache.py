"""Finished estimates, kept by the content of their inputs: a run resumes, and none goes stale."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from clipset.store.storage.files import writing_whole
from eval.camera.references import PosedVideo
from eval.camera.trial import Estimate, Trial
from eval.method import method_digest

# The code that an estimate passes through, whichever the estimator.
COMMON_SOURCES = (
    "eval.camera",
    "eval.pose_errors",
    "eval.video.degeneracy",
    "eval.videos",
    "clipset.cameras",
    "clipset.video",
)


class EstimateCache:
    def __init__(self, folder: Path, settings: dict[str, object], sources: Iterable[str]) -> None:
        """An estimate depends on its video, `settings`, and the modules named in `sources`."""
        self.folder = folder.expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._digest = method_digest(settings, (*COMMON_SOURCES, *sources))

    def key(self, posed: PosedVideo) -> str:
        digest = self._digest.copy()
        digest.update(posed.intrinsics[0].tobytes())
        for path in posed.video.files():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def get(self, key: str) -> Estimate | None:
        try:
            fields = json.loads((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return Estimate(**fields | {"trials": [_trial(**trial) for trial in fields["trials"]]})

    def put(self, key: str, estimate: Estimate) -> None:
        with writing_whole(self.folder / f"{key}.json") as partial:
            partial.write_text(json.dumps(asdict(estimate), default=np.ndarray.tolist))


def _trial(camera_from_world: list | None, registered: int, problem: str) -> Trial:
    cameras = None if camera_from_world is None else np.array(camera_from_world)
    return Trial(cameras, registered, problem)
