"""A picture of each video's camera path against its reference."""

from pathlib import Path

from matplotlib.figure import Figure

from eval.camera.path_errors import LABELS, frame_errors, normalised_path
from eval.camera.references import PosedVideo
from eval.camera.tables import marked_notes
from eval.camera.trial import Estimate
from eval.failures import Row
from eval.pose_errors import Cameras
from eval.report import progress_bar

ARROWS = 16
ARROW_LENGTH = 0.12
ESTIMATE_COLOUR = "tab:orange"
# Each view's title, then its axes: an index, a direction and a name.
VIEWS = (
    ("From above", (0, 1, "right"), (2, 1, "forward")),
    ("From the side", (2, 1, "forward"), (1, -1, "up")),
)


def plot_paths(
    videos: dict[str, PosedVideo],
    estimates: dict[str, Estimate],
    rows: dict[str, Row],
    folder: Path,
) -> None:
    with progress_bar() as progress:
        for name, posed in progress.track(videos.items(), description="Plotting"):
            figure = _figure(posed.camera_from_world, estimates[name].paths())
            figure.suptitle(_title(name, rows[name]), parse_math=False, fontsize="medium")
            path = folder / f"{name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path)


def _title(name: str, row: Row) -> str:
    scores = (f"{label} {row[key]:.3f}" for key, label in LABELS.items() if not row["failed"])
    return f"{name}: {', '.join(scores) or 'failed'}\n{'; '.join(marked_notes(row))}"


def _figure(reference: Cameras, estimates: list[Cameras]) -> Figure:
    figure = Figure(figsize=(12, 4.4))
    *views, by_frame = figure.subplots(1, 3)
    figure.subplots_adjust(left=0.06, right=0.98, top=0.8, bottom=0.12, wspace=0.25)
    styles = [{"color": ESTIMATE_COLOUR, "alpha": 0.6}] * len(estimates) + [{"color": "black"}]
    for axes, (title, *sides) in zip(views, VIEWS, strict=True):
        indices, signs, names = map(list, zip(*sides, strict=True))
        for cameras, style in zip([*estimates, reference], styles, strict=True):
            path = normalised_path(cameras)
            positions, gazes = path[:, indices, 3] * signs, path[:, indices, 2] * signs
            axes.plot(*positions.T, marker=".", **style)
            step = -(-len(path) // ARROWS)
            for start, gaze in zip(positions[::step], gazes[::step], strict=True):
                axes.plot(*zip(start, start + ARROW_LENGTH * gaze, strict=True), lw=0.5, **style)
        axes.set(title=title, xlabel=names[0], ylabel=names[1])
        axes.set_aspect("equal", adjustable="datalim")
    for trial, cameras in enumerate(estimates):
        errors = frame_errors(cameras, reference)
        for key, colour in (("rot_err", "tab:blue"), ("trans_err", "tab:red")):
            label = None if trial else LABELS[key]
            by_frame.plot(errors[key], color=colour, alpha=0.6, label=label)
    by_frame.set(title="Error of each trial", xlabel="frame", ylim=(0, None))
    by_frame.locator_params(axis="x", integer=True)
    if estimates:
        by_frame.legend()
    views[0].plot([], color="black", label="reference")
    views[0].plot([], color=ESTIMATE_COLOUR, label="trials")
    views[0].legend()
    return figure
