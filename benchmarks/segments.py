"""Masks of moving things on rendered rooms, from the geometry and as a model completes them.

python -m benchmarks.segments
"""

import numpy as np

from annotate.geometry.stereo import find_masks
from annotate.own_layers.segmenter import Segmenter
from annotate.own_layers.segments import SAM
from benchmarks.markdown import print_header, print_row
from clipset.masks import MaskLabel
from clipset.room import render_tour
from clipset.support.command import run_command

MOVERS: tuple[list, ...] = (["walker"], ["crate"], ["companion"], ["walker", "crate"])
FRAMES, SCORED = 14, [3, 10]


def main(rooms: int = 8, first_seed: int = 100, model: str = SAM) -> None:
    """Score two frames of each room, with true cameras and depth as a network's."""
    segmenter, rows = Segmenter(model), []
    for index in range(rooms):
        movers = MOVERS[index % len(MOVERS)]
        tour = render_tour(first_seed + index, FRAMES, 216, 384, fps=10, movers=movers)
        assert tour.moving is not None
        masks = find_masks(tour.frames, tour.camera_from_world, tour.intrinsics, tour.depth)
        seen = masks[SCORED] == MaskLabel.MOVING
        whole = np.array(list(map(segmenter, tour.frames[SCORED], seen)))
        if (truth := tour.moving[SCORED]).any():
            rows.append([_scores(found, truth) for found in (seen, whole)])
    print_header(f"Mean of {len(rows)} rooms", "Precision", "Recall", "IoU")
    for name, scores in zip(("Geometry", "Completed"), np.mean(rows, axis=0), strict=True):
        print_row(name, *(f"{each:.2f}" for each in scores))


def _scores(found: np.ndarray, truth: np.ndarray) -> list[float]:
    return [(found & truth).sum() / max(1, each.sum()) for each in (found, truth, found | truth)]


if __name__ == "__main__":
    run_command(main)
