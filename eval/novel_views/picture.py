"""A picture with a row for each method, from one given frame to the next."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from eval.novel_views.inputs import Frames, MethodInput
from eval.novel_views.methods import Prediction

_COLUMNS = 4
_INCHES = 2.0
_DOTS_PER_INCH = 128
# Outside its mask a method's frame is tinted, so that what it made up can still be seen.
_TINT, _TINT_SHARE = np.array([255, 0, 255]), 0.45


def draw_picture(
    inputs: MethodInput, real: Frames, predictions: Mapping[str, Prediction], path: Path
) -> None:
    """The top row holds the given frames; below it are the real frames and each method's."""
    shown = np.unique(np.linspace(0, len(real) - 1, _COLUMNS + 2)[1:-1].round().astype(int))
    numbers = [inputs.task.window.target[1 + each] for each in shown]
    rows = {"Given": inputs.given.frames.cpu().numpy(), "Real": real.cpu().numpy()[shown]}
    rows |= {label: _tinted(prediction)[shown] for label, prediction in predictions.items()}
    columns = max(map(len, rows.values()))
    figure = Figure((_INCHES * columns + 0.3, _INCHES * len(rows) + 0.8), layout="constrained")
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for row, (label, frames) in zip(grid, rows.items(), strict=True):
        row[0].set_ylabel(label, parse_math=False)
        for axes, frame in zip(row, frames, strict=False):
            axes.imshow(frame)
        for axes in row:
            axes.set(xticks=[], yticks=[], frame_on=False)
    for row, titles in zip(grid, (inputs.task.given, numbers), strict=False):
        for axes, number in zip(row, titles, strict=False):
            axes.set_title(f"Frame {number}", fontsize="medium")
    figure.suptitle(f"{inputs.task.clip.id} (magenta: outside the mask)", parse_math=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=_DOTS_PER_INCH)


def _tinted(prediction: Prediction) -> np.ndarray:
    frames = prediction.frames.cpu().numpy()
    if prediction.masks is None:
        return frames
    tinted = (frames * (1 - _TINT_SHARE) + _TINT * _TINT_SHARE).astype(np.uint8)
    return np.where(prediction.masks.cpu().numpy()[..., None], frames, tinted)
