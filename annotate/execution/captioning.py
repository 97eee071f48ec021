"""Captions on the cluster: clips that wait together are captioned together."""

import os
import time
from functools import partial

import ray

from annotate import captions
from annotate.captions.interface import MAX_BATCH_CLIPS
from annotate.captions.server import KEY_VARIABLE
from annotate.execution.batching import Batcher
from annotate.execution.failures import LostError
from annotate.execution.placement import Slot
from annotate.execution.pool import ModelPool
from annotate.execution.tasks import Tasks
from annotate.geometry.interface import Frames
from clipset.support.names import is_link

Outcome = str | captions.CaptionError


def caption(captioner: captions.Captioner, *clips: Frames) -> tuple[list[Outcome], float]:
    """With the seconds that it took."""
    started = time.monotonic()
    return captioner(clips), time.monotonic() - started


class CaptionService:
    def __init__(self, name: str, slots: list[Slot], tasks: Tasks, wait_s: float) -> None:
        key = {KEY_VARIABLE: os.environ[KEY_VARIABLE]} if KEY_VARIABLE in os.environ else {}
        loader = partial(captions.load_captioner, name)
        self.pool = ModelPool(captions.public_name(name), loader, slots, tasks, wait_s, key)
        # A CPU gains little from a batch, and its clips would be saved later.
        is_batched = is_link(name) or any(slot.gpu_share for slot in slots)
        self._batch_clips = MAX_BATCH_CLIPS if is_batched else 1
        self._batcher = Batcher(self._caption, lambda: len(self.pool.slots), self._batch_clips)
        self.clips = 0
        self.full_batch_seconds = 0.0
        """What those clips would have taken in full batches, which are hardly slower."""

    @property
    def capacity(self) -> int:
        """How many waiting clips keep it busy."""
        return 2 * self._batch_clips * len(self.pool.slots)

    async def __call__(self, frames: ray.ObjectRef) -> Outcome:
        """The caption of a clip's sampled frames, or why it has none. Raises LostError."""
        try:
            return await self._batcher(frames)
        except LostError:
            raise
        except Exception as error:  # However a caption fails, its clip is kept.
            return captions.CaptionError(str(error))

    async def _caption(self, clips: list[ray.ObjectRef]) -> list[Outcome]:
        outcomes, seconds = await self.pool.call(0, caption, *clips)
        self.clips += len(clips)
        self.full_batch_seconds += seconds * len(clips) / self._batch_clips
        return outcomes
