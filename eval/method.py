"""Saved results, and telling whether one was made as it would be made now."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from clipset.store.storage.files import writing_whole

CACHES = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "c2v")
# The code between a video's bytes and the frames that are scored.
DECODING_SOURCES = (
    "eval.videos",
    "eval.derived_videos",
    "clipset.images",
    "clipset.store.clip",
    "clipset.video",
    "fdcomp.frame_order",
)


def method_digest(settings: dict[str, object], sources: Iterable[str]) -> "hashlib._Hash":
    """Of the settings, and of the code of the modules and packages named in `sources`."""
    digest = hashlib.sha256(json.dumps([settings, cv2.__version__]).encode())
    for name in sources:
        path = Path(inspect.getfile(import_module(name)))
        for file in sorted(path.parent.rglob("*.py")) if path.stem == "__init__" else [path]:
            digest.update(file.read_bytes())
    return digest


class ResultCache:
    """Results by the content of their inputs: a run resumes, and none goes stale."""

    def __init__(self, folder: Path, settings: dict[str, object], sources: Iterable[str]) -> None:
        """A result depends on its key's parts, `settings`, and the modules named in `sources`."""
        self.folder = folder.expanduser()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._digest = method_digest(settings, sources)

    def key(self, *parts: bytes) -> str:
        digest = self._digest.copy()
        digest.update(b"".join(parts))
        return digest.hexdigest()

    def get(self, key: str) -> Any:
        try:
            return json.loads((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, result: Any) -> None:
        with writing_whole(self.folder / f"{key}.json") as partial:
            partial.write_text(json.dumps(result, default=np.ndarray.tolist))
