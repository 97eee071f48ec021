"""What a model reads of the views that it is given: the reference and the context."""

from collections.abc import Iterable
from typing import Any

import torch

from clipset.masks import MaskLabel
from clipset.samples import Sampling, Window, load_sample
from clipset.store.clip import Clip
from models.interface import FamilySettings


def model_sampling(model: FamilySettings) -> Sampling:
    """Depth agrees with the annotated cameras, so a model that lifts it gets those throughout."""
    size = model.frame_size, model.frame_size
    return Sampling(frames=model.frame_count, size=size, reference_cameras=not model.needs.depth)


def add_conditioning_images(sample: Any, clip: Clip, model: FamilySettings) -> None:
    """Add the frames and depth that a sample lacks. The target gets them for its first frame only.

    The depth of its later frames is thus not in the sample, and cannot reach a 3D cache.
    """
    target, context = sample["target"], sample["context"]
    wanted = {"frames": model.needs.frames and "frames" not in target, "depth": model.needs.depth}
    if not any(wanted.values()):
        return
    first = int(target["indices"][0])
    window = Window(range(first, first + 1), tuple(context["indices"].tolist()))
    size = model.frame_size, model.frame_size
    sampling = Sampling(
        size=size,
        pixels=wanted["frames"],
        depth=wanted["depth"],
        masks=wanted["depth"] and clip.has_masks,
    )
    given: Any = load_sample(clip, window, sampling)
    for side in ("target", "context"):
        sample[side] |= {name: given[side][name] for name, is_wanted in wanted.items() if is_wanted}
        if wanted["depth"]:  # A batch may mix clips that have masks with those that have none.
            masks = given[side].get("masks", torch.zeros_like(given[side]["depth"]))
            sample[side]["is_moving"] = masks == MaskLabel.MOVING


def count_without_depth(clips: Iterable[Clip], model: FamilySettings) -> int:
    """How many of the clips have no depth for a model that lifts it."""
    return sum(not clip.has_depth for clip in clips) if model.needs.depth else 0
