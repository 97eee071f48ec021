"""The thread that makes one tab show what is wanted, leaving out what is no longer wanted."""

import time
import traceback
from dataclasses import dataclass, replace
from threading import Condition, Thread
from typing import Any

import numpy as np
import viser

from clipset.errors import InputError, StorageError
from clipset.store.collection import ClipSet
from clipset.viewer.panel import Panel
from clipset.viewer.preview import Previews
from clipset.viewer.scene import ClipScene, Span

# Sparse frames, such as photographs, still play as a film, and fast ones are skipped.
_SHORTEST_STEP_S, _LONGEST_STEP_S = 1 / 30, 0.5


@dataclass(frozen=True)
class Wanted:
    position: int
    frame: int = 0
    percent: float = 0
    span: Span = "Whole clip"
    with_masks: bool = True
    is_playing: bool = False
    loads: int = 0
    fits: int = 0
    """How often a clip, and a fitted view, were asked for."""


class Stage:
    def __init__(
        self, client: viser.ClientHandle, panel: Panel, clips: ClipSet, position: int
    ) -> None:
        self._client, self._panel, self._clips = client, panel, clips
        self.wanted = self._drawn = Wanted(position)
        self._changed, self._is_closed = Condition(), False
        self._loaded: tuple[ClipScene, Previews] | None = None
        self._fitted, self._ahead_s = 0, 0.0
        Thread(target=self._run, daemon=True).start()

    def want(self, **changes: Any) -> None:
        with self._changed:
            self.wanted = replace(self.wanted, **changes)
            self._changed.notify()

    def open(self, position: int) -> None:
        """The last clip goes at once, so that it is never seen under another's name."""
        with self._changed, self._client.atomic():
            self._client.scene.reset()
            self._panel.begin(self._clips.table["frame_count"][position].as_py())
            self.want(position=position, frame=0, loads=self.wanted.loads + 1)
            self.fit()

    def fit(self) -> None:
        with self._changed:
            self.want(fits=self.wanted.fits + 1)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _run(self) -> None:
        started = time.monotonic()
        while True:
            with self._changed:
                is_playing = self.wanted.is_playing and self._loaded is not None
                wait_s = started + _SHORTEST_STEP_S - time.monotonic() if is_playing else None
                is_asked = self._changed.wait_for(
                    lambda: self._is_closed or self.wanted != self._drawn, wait_s
                )
                if self._is_closed:
                    return
                last, started = started, time.monotonic()
                if not is_asked and not self._advance(min(started - last, _LONGEST_STEP_S)):
                    continue
                wanted, is_new = self.wanted, self.wanted.loads != self._drawn.loads
                self._drawn = wanted
            try:
                if is_new:
                    self._load(wanted)
                    started = time.monotonic()
                self._draw(wanted)
            except Exception as error:  # No clip may end the thread, and so strand the tab.
                if not isinstance(error, InputError | StorageError | OSError):
                    traceback.print_exc()
                with self._changed:
                    if wanted.loads == self.wanted.loads:
                        self._panel.show_nothing(f"It cannot be read: {error}", is_fault=True)

    def _load(self, wanted: Wanted) -> None:
        self._loaded, self._ahead_s = None, 0.0
        scene = ClipScene(self._client.scene, self._clips[wanted.position])
        self._loaded = scene, Previews(scene.clip, scene.near_and_far)

    def _advance(self, seconds: float) -> bool:
        """Go to the frame that is due, and from the last to the first. False if none is due."""
        assert self._loaded is not None
        steps = np.diff(self._loaded[0].clip.timestamps_us).clip(1, 1e6 * _LONGEST_STEP_S) / 1e6
        if not len(steps):
            return False
        starts = np.cumsum([0, *steps, steps[-1]])
        now = (
            starts[np.clip(self.wanted.frame, 0, len(steps))] + self._ahead_s + seconds
        ) % starts[-1]
        frame = int(np.searchsorted(starts, now, side="right")) - 1
        self._ahead_s = now - starts[frame]
        self._panel.frame.value = frame  # type: ignore[misc]
        self.want(frame=frame)
        return self.wanted != self._drawn

    def _draw(self, wanted: Wanted) -> None:
        if self._loaded is None:
            return
        scene, previews = self._loaded
        clip = scene.clip
        number = min(max(wanted.frame, 0), len(clip) - 1)  # Any number can be typed.
        frame = previews.frame(number, wanted.is_playing)
        threshold = scene.threshold(wanted.percent)
        count = scene.choose_points(number, wanted.span, threshold)
        figures = f"{(clip.timestamps_us[number] - clip.timestamps_us[0]) / 1e6:.2f} s"
        figures += f", {count:,} points, confidence ≥ {threshold:.3g}" if clip.has_depth else ""
        picture = frame.picture(wanted.with_masks)
        with self._changed, self._client.atomic():
            if wanted.loads != self.wanted.loads:
                return
            scene.show(number, frame.image)
            self._panel.show_frame(clip, picture, figures, frame.mask_shares())
            if self._fitted != wanted.fits:
                self._panel.describe(clip)
                self._fitted, camera = wanted.fits, self._client.camera
                view = scene.fitted_view(camera.fov, camera.aspect)
                camera.position, camera.look_at, camera.up_direction = view
