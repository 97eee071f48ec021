"""Fitting the fields of many videos, several at once."""

import multiprocessing
import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from clipset.errors import InputError
from clipset.support.pools import map_ahead
from eval.field.fitting import fit_and_render
from eval.field.views import Frames
from eval.method import method_digest
from eval.posed.finding import ConditionedVideo
from eval.posed.reading import ViewSplit, read_split
from eval.posed.sheets import read_renders, write_sheet

SOURCES = ("eval.field", "clipset.cameras", "clipset.images")


@dataclass(frozen=True)
class FieldRenders:
    split: ViewSplit
    renders: Frames
    """Of the conditioning views, then of the frames left out."""


@dataclass(frozen=True)
class FieldFitter:
    max_size: int
    seed: int
    device: torch.device
    sheets: Path | None

    def fit_all(
        self, videos: Mapping[str, ConditionedVideo], workers: int
    ) -> Iterator[FieldRenders]:
        """In the order given."""
        if workers == 1:
            yield from map(self.fit, videos, videos.values())
            return
        context = multiprocessing.get_context("spawn")
        # On Ctrl-C the workers end at once, and leave the talking to this process.
        pool = ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_DFL))
        try:
            yield from map_ahead(pool, self.fit, videos, videos.values(), ahead=2 * workers)
        except BrokenExecutor:
            raise InputError("a worker died, perhaps out of memory; try fewer --workers") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def fit(self, name: str, video: ConditionedVideo) -> FieldRenders:
        split = read_split(video, self.max_size)
        if self.sheets is None:
            return FieldRenders(split, self._render(split))
        path, key = self.sheets / f"{name}.png", self._key(split)
        views = (split.conditioning + split.video[split.left_out]).frames
        if (renders := read_renders(path, len(views), key)) is None:
            renders = self._render(split)
            write_sheet(path, views, renders, key)
        return FieldRenders(split, renders)

    def _render(self, split: ViewSplit) -> Frames:
        views = split.conditioning, split.video[split.fitted], split.video[split.left_out]
        return np.concatenate(fit_and_render(*views, self.seed, self.device))

    def _key(self, split: ViewSplit) -> str:
        views = split.conditioning + split.video
        settings: dict[str, object] = {
            "seed": self.seed,
            "device": self.device.type,
            "torch": torch.__version__,
            "views": [len(split.conditioning), split.left_out, views.size],
        }
        digest = method_digest(settings, SOURCES)
        for array in (views.frames, views.camera_from_world, views.intrinsics):
            digest.update(array.tobytes())
        return digest.hexdigest()
