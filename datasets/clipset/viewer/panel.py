"""The controls of one tab, and the words beside them."""

from html import escape
from typing import Any, get_args

import numpy as np
import viser

from clipset.curation.glossary import FLAGS
from clipset.masks import MaskLabel
from clipset.pictures import ESTIMATE_BLUE, MASK_COLOURS, REFERENCE_GREEN
from clipset.store.clip import Clip
from clipset.viewer.scene import Span

MOST_PERCENT = 99
# W, A, S, D, Q, E and the arrows move viser's camera.
KEYS: dict[str, Any] = {"Next": "N", "Previous": "B", "Play": "P", "Fit": "F"}
KEYS |= {"Keep": "K", "Drop": "X", "Unmark": "U"}
_RED, _GREEN, _BLUE, _GREY = "#b3401a", "#1d7a3c", "#1f64eb", "#5d6678"
_MARK_COLOURS = {"keep": _GREEN, "drop": _RED}


class Panel:
    def __init__(self, gui: viser.GuiApi) -> None:
        self._heading = gui.add_html("")
        self.id = gui.add_text("Clip", "")
        self._steps = gui.add_html("")
        self.offer("Play")
        gui.add_html(_buttons("Keep", "Drop", "Unmark"))
        self.frame = gui.add_slider("Frame", 0, 1, 1, 0)
        hint = "Hides this share of points, least confident first"
        self.percent = gui.add_slider("Confidence (%)", 0, MOST_PERCENT, 1, 0, hint=hint)
        self.span = gui.add_dropdown("Points", get_args(Span))
        self.masks = gui.add_checkbox("Masks", True)
        self._faults = gui.add_html("")  # Below the buttons, which must not move under the mouse.
        self._status = gui.add_html("")
        self._preview = gui.add_image(np.zeros((1, 1, 3), np.uint8), format="jpeg", visible=False)
        self._about = gui.add_html("")

    def name(self, clip_id: str, place: str, mark: str | None, faults: list[str]) -> None:
        """Says which clip is on show, and what has gone wrong."""
        marked = _coloured(mark or "not marked", _MARK_COLOURS.get(mark or "", _GREY), bool(mark))
        lines = [f'<b style="font-size: 15px">{escape(clip_id)}</b>', f"{place} · {marked}"]
        self._faults.content = _block("faults", [_coloured(each, _RED, True) for each in faults])
        self._heading.content = _block("heading", lines)

    def offer(self, play_or_pause: str) -> None:
        self._steps.content = _buttons("Previous", "Next", play_or_pause, "Fit")

    def begin(self, frame_count: int) -> None:
        """Clear the panel for a clip that is being loaded."""
        self.frame.value, self.frame.max = 0, max(1, frame_count - 1)  # type: ignore[misc]
        self._about.content = ""
        self.show_nothing("Loading…")

    def show_nothing(self, text: str, is_fault: bool = False) -> None:
        self._status.content = _block(
            "status", [_coloured(text, _RED if is_fault else _GREY, True)]
        )
        self._preview.visible = False

    def show_frame(
        self, clip: Clip, picture: np.ndarray, figures: str, shares: dict[MaskLabel, float]
    ) -> None:
        masks = ", ".join(
            f"{_swatch(MASK_COLOURS[label])}{label.name.lower()} {share:.1%}"
            for label, share in shares.items()
        )
        lacking = "" if clip.has_masks else "No masks."
        lines = [_paths(clip), _depth(clip), figures, masks or lacking]
        self._status.content = _block("status", lines)
        self._preview.image, self._preview.visible = picture, True

    def describe(self, clip: Clip) -> None:
        flags = [f"<b>{escape(f)}</b> {_coloured(FLAGS.get(f, ''), _GREY)}" for f in clip.flags]
        motion = _coloured(clip.motion_sentence(), _GREY)
        self._about.content = _block("about", [escape(clip.caption or ""), motion, *flags])


def _buttons(*labels: str) -> str:
    """Each presses its key. Of clicks on viser's own buttons, a busy page sends only the last."""
    style = (
        "flex: 1; padding: 3px 0; border: 1px solid; border-radius: 4px; background: none; "
        "font: inherit; white-space: nowrap; cursor: pointer"
    )
    buttons = []
    for label in labels:
        key, colour = KEYS[label.replace("Pause", "Play")], _MARK_COLOURS.get(label.lower(), _BLUE)
        event = f"new KeyboardEvent('keydown', {{key: '{key.lower()}', code: 'Key{key}'}})"
        buttons.append(
            f'<button aria-label="{label}" style="{style}; color: {colour}" '
            f'onclick="document.documentElement.dispatchEvent({event})">'
            f'{label} <kbd style="color: {_GREY}">{key}</kbd></button>'
        )
    row = "display: flex; gap: 6px; padding: 0 10px 8px; font-size: 13px"
    return f'<div style="{row}">{"".join(buttons)}</div>'


def _paths(clip: Clip) -> str:
    estimate, reference = f"{_swatch(ESTIMATE_BLUE)}Estimated", f"{_swatch(REFERENCE_GREEN)}"
    if clip.reference_camera_from_world is None:
        return f"{estimate} cameras. No reference."
    if clip.depth_cameras == "estimated":
        return f"{estimate} and {reference}reference cameras"
    return f"{reference}Reference cameras. None were estimated."


def _depth(clip: Clip) -> str:
    if clip.has_depth:
        return ""
    if "no_depth" in clip.flags:
        return "<b>No depth:</b> it was annotated with --depth none."
    why = "the camera stands or only turns" if "no_parallax" in clip.flags else "none was found"
    return f"<b>No depth:</b> {why}."


def _swatch(colour: tuple[int, int, int]) -> str:
    style = "display: inline-block; width: 9px; height: 9px; margin-right: 4px"
    return f'<i style="{style}; outline: 1px solid #ccd; background: rgb{colour}"></i>'


def _coloured(text: str, colour: str, is_bold: bool = False) -> str:
    weight = 600 if is_bold else 400
    return f'<span style="color: {colour}; font-weight: {weight}">{escape(text)}</span>'


def _block(name: str, lines: list[str]) -> str:
    style = "padding: 0 12px 8px; font-size: 13px; overflow-wrap: anywhere"
    text = "<br>".join(filter(None, lines))
    return f'<div id="{name}" style="{style if text else ""}">{text}</div>'
