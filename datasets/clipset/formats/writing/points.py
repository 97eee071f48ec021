"""A clip's depth as coloured points in its world."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float32, Int, UInt8

from clipset.cameras import unproject_to_world
from clipset.images import resize
from clipset.store.clip import Clip, one_by_one


@dataclass(frozen=True)
class Cloud:
    """In the order of the frames that the points come from."""

    points: Float[np.ndarray, "point 3"]
    colours: UInt8[np.ndarray, "point 3"]
    confidence: Float32[np.ndarray, "point"]
    image_points: Float[np.ndarray, "point 2"]
    frame: Int[np.ndarray, "point"]


def lift(
    clip: Clip,
    frames: Sequence[int],
    max_points: int,
    drop_unsure: float = 0.0,
    images: Iterable[np.ndarray] | None = None,
) -> Cloud:
    """An equal number of each frame's pixels, drawn at random since a grid gives moiré.

    `frames` rise. `drop_unsure` is the share of each one's depth, by lowest confidence, that gives
    no points. Nor do moving things, sky and overlays. `images` colour them in place of the frames.
    """
    quotas = np.diff(np.linspace(0, max_points, len(frames) + 1).astype(int))
    maps = (one_by_one(read, frames) for read in (clip.still_depth, clip.confidence))
    layers = clip.each_frame(frames) if images is None else images, *maps
    rng, parts = np.random.default_rng(0), []
    for frame, quota, image, depth, confidence in zip(frames, quotas, *layers, strict=True):
        known = np.flatnonzero(np.isfinite(depth) & (depth > 0))
        if len(known):
            values = confidence.ravel()[known]
            known = known[values >= np.quantile(values, drop_unsure)]
        chosen = rng.choice(known, min(quota, len(known)), replace=False)
        rows, columns = np.unravel_index(chosen, depth.shape)
        image_points = (np.column_stack([columns, rows]) + 0.5) / depth.shape[::-1]
        camera = clip.intrinsics[frame], clip.camera_from_world[frame]
        points = unproject_to_world(image_points, depth[rows, columns], *camera)
        colours = resize(image, *depth.shape)[rows, columns]
        numbers = np.full(len(chosen), frame)
        parts.append((points, colours, confidence[rows, columns], image_points, numbers))
    return Cloud(*map(np.concatenate, zip(*parts, strict=True)))
