"""A task's frames, read and cropped."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from clipset.masks import MaskLabel
from clipset.samples.sample import load_sample
from clipset.samples.windows import Sampling
from eval.novel_views.protocol import Task
from models.cache3d import Views

Frames = UInt8[Tensor, "frame size size 3"]


@dataclass(frozen=True)
class MethodInput:
    """All that a method may know. The cameras are those that the depth agrees with."""

    task: Task
    size: int
    given: Views
    camera_from_world: Float[Tensor, "frame 4 4"]
    """Of the whole window. Its first frame is given, and is not scored."""
    intrinsics: Float[Tensor, "frame 3 3"]


def load_input(task: Task, size: int, device: torch.device) -> tuple[MethodInput, Frames]:
    """The input, and apart from it the real frames that are scored."""
    sampling = Sampling(size=(size, size), depth=True, masks=task.clip.has_masks)
    sample = load_sample(task.clip, task.window, sampling)
    target, context = sample["target"], sample["context"]

    def given(of_target: Tensor, of_context: Tensor) -> Tensor:
        return torch.cat([of_target[:1], of_context]).to(device)

    views = Views(
        given(target["frames"], context["frames"]).permute(0, 2, 3, 1),
        given(target["camera_from_world"], context["camera_from_world"]),
        given(target["intrinsics"], context["intrinsics"]),
        given(target["depth"], context["depth"]),
        given(target["masks"], context["masks"]) == MaskLabel.MOVING if sampling.masks else None,
    )
    inputs = MethodInput(task, size, views, target["camera_from_world"], target["intrinsics"])
    return inputs, target["frames"][1:].permute(0, 2, 3, 1).to(device)
