"""The input of a method outside c2v, as files. The frames to be drawn are not among them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.formats.writing.destination import filling
from eval.novel_views.inputs import MethodInput, load_input
from eval.novel_views.protocol import Task
from eval.report import progress_bar


def export_all(tasks: Sequence[Task], size: int, folder: Path) -> None:
    """In the layout of `c2v generate`'s folder, with depth beside it."""
    with filling(folder) as root, progress_bar() as progress:
        for task in progress.track(tasks, description="Exporting"):
            _export(load_input(task, size, torch.device("cpu"))[0], root)


def _export(inputs: MethodInput, root: Path) -> None:
    name, given = inputs.task.name, inputs.given
    for folder in (f"conditioning/{name}", "cameras", "depth"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(given.frames.numpy()):
        Image.fromarray(frame).save(root / "conditioning" / name / f"{number}.png")
    _write_cameras(root / "conditioning" / f"{name}.txt", given.camera_from_world, given.intrinsics)
    _write_cameras(root / "cameras" / f"{name}.txt", inputs.camera_from_world, inputs.intrinsics)
    assert given.depth is not None
    np.save(root / "depth" / f"{name}.npy", given.depth.numpy())


def _write_cameras(path: Path, camera_from_world: Tensor, intrinsics: Tensor) -> None:
    cameras = intrinsics.numpy(), camera_from_world.numpy()
    write_pose_file(path, Trajectory(path.stem, np.arange(len(intrinsics)), *cameras))
