"""What one tab's controls ask for.

viser calls coroutines in the order of the clicks. These only note what is wanted, which takes no
time, so no click is lost while a clip loads.
"""

from collections.abc import Callable, Coroutine
from functools import partial
from threading import RLock
from typing import Any

import viser

from clipset.store.collection import ClipSet
from clipset.support.names import as_id
from clipset.viewer.marks import Mark, Marks
from clipset.viewer.panel import KEYS, MOST_PERCENT, Panel
from clipset.viewer.stage import Stage


def meant_id(clips: ClipSet, typed: str) -> str:
    """Pasting often adds a space, but an id may have one too."""
    return typed if typed in clips else as_id(typed.strip())


class Tab:
    def __init__(
        self, client: viser.ClientHandle, clips: ClipSet, marks: Marks, position: int
    ) -> None:
        self._clips, self._marks, self.position = clips, marks, position
        self._panel = panel = Panel(client.gui)
        self._stage = Stage(client, panel, clips, position)
        self._lock = RLock()  # The outcome of a mark comes from another thread.
        self._wrong_id = ""
        """Why the id that was typed is not the one on show."""
        self._saving: list[str] = []
        self._unsaved: dict[str, str] = {}
        """By id, why its mark was not saved."""
        actions: dict[str, Callable[[], None]] = {
            "Previous": partial(self._step, -1),
            "Next": partial(self._step, 1),
            "Play": self._play_or_pause,
            "Fit": self._stage.fit,
            "Keep": partial(self._mark, "keep"),
            "Drop": partial(self._mark, "drop"),
            "Unmark": partial(self._mark, None),
        }
        for label, action in actions.items():
            client.gui.add_command(label, hotkey=KEYS[label]).on_trigger(_in_order(action))
        panel.id.on_update(_in_order(self._open_typed))
        panel.frame.on_update(_in_order(lambda: self._stage.want(frame=int(panel.frame.value))))
        for control in (panel.percent, panel.span, panel.masks):
            control.on_update(_in_order(self._restyle))
        marks.listeners.add(self._name)
        self._step(0)

    def close(self) -> None:
        self._marks.listeners.discard(self._name)
        self._stage.close()

    def _step(self, count: int) -> None:
        self._open((self.position + count) % len(self._clips))
        self._panel.id.value = self._clips.ids[self.position]  # type: ignore[misc]

    def _open_typed(self) -> None:
        clip_id = meant_id(self._clips, self._panel.id.value)
        if clip_id in self._clips:
            self._open(self._clips.ids.index(clip_id))
        else:
            self._wrong_id = f"No clip in this list is named {clip_id}." if clip_id else ""
            if reason := self._clips.rejected.get(clip_id):
                self._wrong_id = f"{clip_id} was rejected: {reason}"
            self._name()

    def _open(self, position: int) -> None:
        self.position, self._wrong_id = position, ""
        self._stage.open(position)
        self._name()
        self._marks.refresh()

    def _play_or_pause(self) -> None:
        is_playing = not self._stage.wanted.is_playing
        self._stage.want(is_playing=is_playing)
        self._panel.offer("Pause" if is_playing else "Play")

    def _restyle(self) -> None:
        panel = self._panel
        percent = min(max(panel.percent.value, 0), MOST_PERCENT)  # Any number can be typed.
        self._stage.want(percent=percent, span=panel.span.value, with_masks=panel.masks.value)

    def _mark(self, mark: Mark | None) -> None:
        clip_id = self._clips.ids[self.position]

        def done(fault: str | None) -> None:
            with self._lock:
                self._saving.remove(clip_id)
                self._unsaved.pop(clip_id, None)
                self._unsaved |= {} if fault is None else {clip_id: fault}
                self._name()

        with self._lock:
            self._saving.append(clip_id)
            self._name()
        self._marks.save(clip_id, mark, done)

    def _name(self) -> None:
        with self._lock:
            clip_id = self._clips.ids[self.position]
            faults = [self._wrong_id] if self._wrong_id else []
            if self._unsaved:  # It stays in view, since the user may have gone on to another clip.
                *_, last = self._unsaved.values()
                faults.append(f"The mark of {', '.join(self._unsaved)} was not saved: {last}")
            mark = "saving…" if clip_id in self._saving else self._marks.saved.get(clip_id)
            self._panel.name(
                clip_id, f"{self.position + 1:,} of {len(self._clips):,}", mark, faults
            )


def _in_order(action: Callable[[], None]) -> Callable[[Any], Coroutine[None, None, None]]:
    async def react(event: Any) -> None:
        if event.client is not None:  # Else we set the control ourselves.
            action()

    return react
