"""Finished estimates, kept by the content of their inputs: a run resumes, and none goes stale."""

import hashlib
import json
import secrets
from dataclasses import asdict
from pathlib import Path

import numpy as np

import annotate.geometry
import clipset
import eval
from clipset.output import publish
from eval.camera.references import Case
from eval.camera.trial import Estimate, Trial


class Cache:
    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        """`settings` is all that an estimate depends on, beside its case and the source code."""
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._digest = hashlib.sha256(json.dumps(settings).encode())
        for package in (clipset, annotate.geometry, eval):
            for source in sorted(Path(package.__path__[0]).rglob("*.py")):
                self._digest.update(source.read_bytes())

    def key(self, case: Case) -> str:
        digest = self._digest.copy()
        digest.update(case.intrinsics.tobytes())
        for path in case.video.files():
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
        partial = self.folder / f"{secrets.token_hex(8)}.partial"
        partial.write_text(json.dumps(asdict(estimate), default=np.ndarray.tolist))
        publish(partial, self.folder / f"{key}.json")


def _trial(camera_from_world: list | None, registered: int, problem: str) -> Trial:
    cameras = None if camera_from_world is None else np.array(camera_from_world)
    return Trial(cameras, registered, problem)
