"""Depth of the whole annotation job against the truth, after the job's own scale correction.

python -m benchmarks.depth_accuracy ../shared/data
"""

import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import tyro

import annotate
import clipset
from annotate.geometry.sfm import MIN_OVERLAP
from annotate.planning.chunking import owned_frames, split_into_chunks
from benchmarks.markdown import print_header, print_row
from benchmarks.sensor_depth import sensor_depth
from clipset.room import PathKind, render_tour
from clipset.store.clip import Clip
from clipset.support.command import run_command
from eval.depth_errors import depth_errors

ROOM_SIZE = (288, 512)
# Path, frames and frames a second. The long ones have a chunk border.
SHOTS: list[tuple[PathKind, int, int]] = [("tour", 130, 30), ("straight", 130, 30), ("tour", 16, 5)]
BORDER_FRAMES = 30
CONFIDENCE_BANDS = (0.05, 0.15, 0.3)
COLUMNS = (
    *("Clip", "Covered", "Median error", "Within 1.25", "Scale", "Error at best scale"),
    *("Scale step at a chunk border", "Mean error by rising confidence"),
)


def main(
    data: tyro.conf.Positional[Path],
    rooms: int = 6,
    first_seed: int = 1000,
    poses: Literal["estimate", "reference"] = "estimate",
) -> None:
    """Annotate fresh rooms, and the clips in DATA/clips that have sensor depth; print a table."""
    with tempfile.TemporaryDirectory() as scratch:
        inputs, output = Path(scratch, "clips"), Path(scratch, "annotated")
        inputs.mkdir()
        for index in range(rooms):
            path, frame_count, fps = SHOTS[index % len(SHOTS)]
            name = f"room_{first_seed + index}_{path}_{frame_count}"
            tour = render_tour(first_seed + index, frame_count, *ROOM_SIZE, path=path, fps=fps)
            tour.save(inputs / name, name)
        for depth_folder in data.glob("clips/*/depth"):
            shutil.copytree(depth_folder.parent, inputs / depth_folder.parent.name)
        settings = annotate.Settings(geometry="sfm", captioner="none", poses=poses)
        with redirect_stdout(sys.stderr):
            annotate.run(inputs, output, settings)

        clips = clipset.open(output)
        print_header(*COLUMNS)
        for clip in sorted(clips, key=lambda clip: clip.id):
            print_row(clip.id, *_measure(clip, inputs / clip.id, settings))
        for name, reason in clips.rejected.items():
            print(f"| {name} | rejected: {reason} |")


def _measure(clip: Clip, folder: Path, settings: annotate.Settings) -> list[str]:
    size = clip.depth([0]).shape[:0:-1]
    truths = {
        frame: cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)
        for frame, time in enumerate(clip.timestamps_us)
        if (truth := sensor_depth(folder, time)) is not None
    }
    frames, truth = np.array(list(truths)), np.array(list(truths.values()))
    depth, confidence = clip.depth(frames), clip.confidence(frames)
    errors = depth_errors(depth, truth)
    if not errors["coverage"]:
        return ["0% (no parallax)"]
    both = (depth > 0) & (truth > 0)

    def scale(start: int, stop: int) -> float:
        chosen = both & ((start <= frames) & (frames < stop))[:, None, None]
        return float(np.median(depth[chosen] / truth[chosen])) if chosen.any() else np.nan

    chunks = owned_frames(split_into_chunks(len(clip), settings.chunk_frames, MIN_OVERLAP))
    steps = [
        abs(scale(border, border + BORDER_FRAMES) / scale(border - BORDER_FRAMES, border) - 1)
        for border in (chunk.start for chunk in chunks[1:])
    ]
    misses = np.abs(depth[both] / truth[both] / scale(0, len(clip)) - 1)
    bands = np.digitize(confidence[both], CONFIDENCE_BANDS)
    return [
        f"{errors['coverage']:.1%}",
        f"{errors['median_relative_error']:.2%}",
        f"{errors['within_1_25']:.1%}",
        f"{scale(0, len(clip)):.3f}",
        f"{np.median(misses):.2%}",
        f"{max(steps):.2%}" if steps else "",
        ", ".join(f"{misses[bands == band].mean():.1%}" for band in np.unique(bands)),
    ]


if __name__ == "__main__":
    run_command(main)
