"""A clip's depth as coloured points in its world, and those as PLY."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, UInt8

from clipset.cameras import invert, transform_points, unproject
from clipset.exports.scene import Scene
from clipset.images import resize

_PLY_HEADER = """ply
format binary_little_endian 1.0
element vertex {}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
"""


@dataclass(frozen=True)
class Points:
    """In the order of the frames that they come from."""

    world: Float[np.ndarray, "point 3"]
    colours: UInt8[np.ndarray, "point 3"]
    image_points: Float[np.ndarray, "point 2"]
    view: Int[np.ndarray, "point"]
    """The place of a point's frame among the scene's."""


def lift_points(scene: Scene) -> Points:
    """An equal number of each frame's surer pixels, drawn at random since a grid gives moiré."""
    clip, cameras, settings = scene.clip, scene.trajectory, scene.settings
    quotas = np.diff(np.linspace(0, settings.max_points, len(cameras) + 1).astype(int))
    frames = zip(*map(scene.each, (clip.frames, clip.depth, clip.confidence)), strict=True)
    rng, parts = np.random.default_rng(0), []
    for view, (image, depth, confidence) in enumerate(frames):
        known = np.flatnonzero(np.isfinite(depth) & (depth > 0))
        if len(known):
            sureness = confidence.ravel()[known]
            known = known[sureness >= np.quantile(sureness, settings.drop_unsure)]
        chosen = rng.choice(known, min(quotas[view], len(known)), replace=False)
        rows, columns = np.unravel_index(chosen, depth.shape)
        image_points = (np.column_stack([columns, rows]) + 0.5) / depth.shape[::-1]
        in_camera = unproject(image_points, depth[rows, columns], cameras.intrinsics[view])
        world = transform_points(invert(cameras.camera_from_world[view]), in_camera)
        colours = resize(image, *depth.shape)[rows, columns]
        parts.append((world, colours, image_points, np.full(len(chosen), view)))
    return Points(*map(np.concatenate, zip(*parts, strict=True)))


def write_ply(path: Path, points: Points) -> None:
    vertices = np.empty(len(points.world), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = points.world, points.colours
    path.write_bytes(_PLY_HEADER.format(len(vertices)).encode() + vertices.tobytes())


def export_ply(scene: Scene, folder: Path) -> None:
    write_ply(folder / f"{scene.name}.ply", lift_points(scene))
