"""The viewer's controls, and what they do."""

from html import escape
from threading import RLock
from typing import get_args

import numpy as np

from clipset.errors import InputError, StorageError
from clipset.images import fit_size, resize
from clipset.pictures import ESTIMATE_BLUE, REFERENCE_GREEN, draw_depth
from clipset.store.collection import ClipSet
from clipset.viewer.scene import ClipScene, Span
from clipset.viewer.server import HOST, PrivateServer

_PREVIEW_SIZE = 320
_LEGEND = (
    f'<b style="color: rgb{ESTIMATE_BLUE}">Estimated</b> and '
    f'<b style="color: rgb{REFERENCE_GREEN}">reference</b> cameras'
)


class Viewer:
    """Serves at `url` until it is closed. A port that is taken gives way to the next one."""

    def __init__(self, clips: ClipSet, clip_id: str | None = None, port: int = 8080) -> None:
        self._clips = clips
        self._lock = RLock()  # viser calls back from a pool of threads.
        first = self._checked(clips.ids[0] if clip_id is None else clip_id)
        self._server = PrivateServer(port)
        self.url = f"http://{HOST}:{self._server.get_port()}"
        self._server.scene.configure_environment_map(None)  # Points and lines take no light.
        self._shown = ClipScene(self._server.scene, clips[first])
        self._add_controls()
        self._draw()
        camera = self._server.initial_camera
        camera.position, camera.look_at, camera.up = (0.2, -0.35, -0.7), (0, 0, 0.9), (0, -1, 0)

    def close(self) -> None:
        self._server.stop()

    def _add_controls(self) -> None:
        gui, clip = self._server.gui, self._shown.clip
        gui.main_panel.dock_right()
        self._id = gui.add_text("Clip", clip.id)
        steps = gui.add_button_group("", ["Previous", "Next"])
        self._time = gui.add_slider("Frame", 0, max(1, len(clip) - 1), 1, 0)
        self._percent = gui.add_slider(
            "Confidence (%)", 0, 99, 1, 0, hint="Hides this share of points, least confident first"
        )
        self._span = gui.add_dropdown("Points", get_args(Span))
        self._status = gui.add_html("")
        self._preview = gui.add_image(np.zeros((1, 1, 3), np.uint8), format="jpeg")
        self._id.on_update(lambda _: self._open(self._id.value))
        steps.on_click(lambda _: self._step(1 if steps.value == "Next" else -1))
        for control in (self._time, self._percent, self._span):
            control.on_update(lambda _: self._draw())

    def _step(self, count: int) -> None:
        ids = self._clips.ids
        position = (ids.index(self._shown.clip.id) + count) % len(ids)
        self._id.value = ids[position]  # type: ignore[misc]

    def _open(self, clip_id: str) -> None:
        with self._lock:
            try:
                self._shown = ClipScene(self._server.scene, self._clips[self._checked(clip_id)])
            except (InputError, StorageError) as error:
                self._say(str(error))
                return
            self._time.value = 0  # type: ignore[misc]
            self._time.max = max(1, len(self._shown.clip) - 1)
            self._draw()

    def _draw(self) -> None:
        with self._lock:
            try:
                self._draw_frame(min(int(self._time.value), len(self._shown.clip) - 1))
            except (InputError, StorageError) as error:  # Each frame is checked as it is read.
                self._say(str(error))

    def _draw_frame(self, frame: int) -> None:
        clip = self._shown.clip
        size = fit_size(clip.height, clip.width, _PREVIEW_SIZE)
        image = resize(clip.frames(frame), *size)
        (depth,) = draw_depth(clip, [frame], *size)
        threshold = self._shown.threshold(self._percent.value)
        count = self._shown.show(frame, image, self._span.value, threshold)
        self._preview.image = np.vstack([image, depth])
        seconds = (clip.timestamps_us[frame] - clip.timestamps_us[0]) / 1e6
        self._say(
            f"{seconds:.2f} s, {count:,} points, confidence ≥ {threshold:.3g}",
            ", ".join(clip.motion + clip.flags),
            clip.caption or "",
        )

    def _say(self, *lines: str) -> None:
        text = "<br>".join([_LEGEND, *map(escape, lines)])
        self._status.content = f'<div style="padding: 4px 12px 10px; font-size: 13px">{text}</div>'

    def _checked(self, clip_id: str) -> str:
        try:
            return self._clips[clip_id].id
        except KeyError as error:
            raise InputError(error.args[0]) from None
