"""What `c2v annotate` makes of a network's errors: stand-ins that know each clip's truth.

python -m benchmarks.networks ../shared/data [--only tartanair_indoor] [--cases usual noise]
"""

from pathlib import Path
from typing import get_args

import cv2
import numpy as np

from annotate.geometry.interface import DepthMaps, Geometry, GeometryError
from annotate.geometry.stitch import stitch
from annotate.planning.chunking import owned_frames, split_into_chunks
from annotate.settings import Settings
from benchmarks.erring_network import ErringNetwork, Errors, Failure
from benchmarks.markdown import print_header, print_row
from benchmarks.true_clips import true_clips
from clipset.room import Tour
from clipset.support.command import run_command
from eval.depth_errors import depth_errors
from eval.pose_errors import ate_rmse, pair_errors, stands_still

CASES = {
    "exact": Errors(0),
    "fine": Errors(0.3),
    "usual": Errors(1),
    "rough": Errors(3),
    "drifting": Errors(1, is_smooth=True),
} | {failure: Errors(1, failure=failure) for failure in get_args(Failure)}

_EDGE_RATIO, _SAME_SURFACE = 1.25, 0.05


def main(
    data: Path, /, only: tuple[str, ...] = (), cases: tuple[str, ...] = (), keyframes: str = "auto"
) -> None:
    """Print the errors of the network alone, on every frame, and of what is stored.

    Args:
        data: The folder that holds clips/ and wild/.
        only: The clips to run; by default all.
        cases: The kinds of error to run; by default all.
        keyframes: As for c2v annotate.
    """
    print_header(
        "Clip",
        "Network",
        "Frames shown",
        "Rotation, degrees",
        "Position, %",
        "Depth, %",
        "Between keyframes",
    )
    for name, load in true_clips(data).items():
        if not only or name in only:
            truth = load()
            for case in cases or CASES:
                print_row(name, case, *measure(truth, CASES[case], keyframes))


def measure(truth: Tour, errors: Errors, keyframes: str) -> list[str]:
    network = ErringNetwork(truth, errors)
    try:
        stored = network.annotate(keyframes=keyframes)
    except GeometryError as error:
        return ["", "", "", "", f"rejected: {error}"]
    pairs = zip(
        geometry_errors(alone(truth, errors), truth), geometry_errors(stored, truth), strict=True
    )
    shown, between = np.concatenate(network.shown), ""
    if len(rest := np.setdiff1d(np.arange(len(truth.frames)), shown)):
        scores = depth_errors(stored.depth[rest], truth.depth[rest], align_scale=True)
        sharp = sharp_share(stored.depth[rest], truth.depth[rest])
        known, off = scores["coverage"], scores["median_relative_error"]
        between = f"{known:.1%} known, {off:.2%} off, {sharp:.1%} sharp"
    cells = (f"{own:.2f} to {ours:.2f}" for own, ours in pairs)
    return [f"{len(shown)} of {len(truth.frames)}", *cells, between]


def alone(truth: Tour, errors: Errors) -> Geometry:
    """The network's own answer for every frame, with its chunks stitched and nothing else."""
    chunks = split_into_chunks(len(truth.frames), Settings.chunk_frames, 4)
    parts = [ErringNetwork(truth, errors).predict(np.array(chunk)) for chunk in chunks]
    path = stitch(chunks, parts)
    pieces = zip(chunks, owned_frames(chunks), parts, path.depth_scales, strict=True)
    depth = np.concatenate(
        [p.depth[np.array(own) - c.start] * np.float32(s) for c, own, p, s in pieces]
    )
    return Geometry(path.camera_from_world, path.intrinsics, depth, depth)


def geometry_errors(found: Geometry, truth: Tour) -> tuple[float, float, float]:
    """The mean rotation error of all pairs of frames, in degrees; the ATE as a percentage of the
    scene's depth; and the median depth error in percent, at the clip's best scale."""
    cameras = found.camera_from_world, truth.camera_from_world
    rotation = np.concatenate([each for each, _ in pair_errors(*cameras)]).mean()
    # A path of no length has no scale to fit, so its jitter is measured against its own depth.
    is_still = stands_still(truth.camera_from_world)
    scene = (found if is_still else truth).depth[:, ::4, ::4]
    position = ate_rmse(*cameras, "se3" if is_still else "sim3") / np.median(scene[scene > 0])
    depth = depth_errors(found.depth, truth.depth, align_scale=True)
    return float(rotation), 100 * float(position), 100 * depth["median_relative_error"]


def sharp_share(depth: DepthMaps, truth: DepthMaps) -> float:
    """Of the pixels within two of a true edge, those on a surface there and not between two."""
    both = (depth > 0) & (truth > 0)
    window, sharp = np.ones((5, 5), np.uint8), []
    for own, true in zip(depth * np.median(truth[both] / depth[both]), truth, strict=True):
        near, far = cv2.erode(true, window), cv2.dilate(true, window)
        at_edge = (near > 0) & (far > _EDGE_RATIO * near) & (own > 0)
        around = np.lib.stride_tricks.sliding_window_view(np.pad(true, 2, "edge"), (5, 5))[at_edge]
        sharp += [*(np.abs(own[at_edge, None, None] / around - 1).min((1, 2)) < _SAME_SURFACE)]
    return float(np.mean(sharp)) if sharp else 1.0


if __name__ == "__main__":
    run_command(main)
