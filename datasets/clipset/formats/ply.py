"""Coloured points as PLY."""

from pathlib import Path

import numpy as np

from clipset.formats.interface import Format
from clipset.formats.writing.points import Cloud
from clipset.formats.writing.scene import Scene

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


def write_ply(path: Path, cloud: Cloud) -> None:
    vertices = np.empty(len(cloud.points), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = cloud.points, cloud.colours
    path.write_bytes(_PLY_HEADER.format(len(vertices)).encode() + vertices.tobytes())


def export_ply(scene: Scene, folder: Path) -> None:
    scene.clip.require_depth()
    write_ply(folder / f"{scene.name}.ply", scene.cloud())


FORMAT = Format(write_clip=export_ply, has_depth=True)
