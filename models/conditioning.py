"""What a model reads of the views that it is given: the reference and the context."""

from collections.abc import Iterable
from typing import Any

import torch

from clipset.masks import MaskLabel
from clipset.samples import Sampling, Window, load_sample
from clipset.store.clip import Clip
from models.interface import FamilySettings

WITHOUT_DEPTH = "Without depth, so the 3D cache is empty unless they only turn"


def model_sampling(model: FamilySettings) -> Sampling:
    """Depth agrees with the annotated cameras, so a model that lifts it gets those throughout."""
    return Sampling(
        frames=model.frame_count,
        size=(model.frame_size, model.frame_size),
        reference_cameras=not model.needs.depth,
        motion_caption=model.needs.motion_caption,
    )


def add_conditioning_images(sample: Any, clip: Clip, model: FamilySettings) -> None:
    """Add the frames, depth and movers that a sample lacks; of the target, for its first frame.

    The depth of its later frames is thus not in the sample, and cannot reach a 3D cache.
    """
    target, context = sample["target"], sample["context"]
    needs = model.needs
    wanted = {"frames": needs.frames and "frames" not in target, "depth": needs.depth}
    if not (any(wanted.values()) or needs.movers):
        return
    first = int(target["indices"][0])
    window = Window(range(first, first + 1), tuple(context["indices"].tolist()))
    size = model.frame_size, model.frame_size
    masks = needs.movers and clip.has_masks
    sampling = Sampling(size=size, pixels=wanted["frames"], depth=needs.depth, masks=masks)
    given: Any = load_sample(clip, window, sampling)
    for side in ("target", "context"):
        sample[side] |= {name: given[side][name] for name, is_wanted in wanted.items() if is_wanted}
        if needs.movers:  # A batch may mix clips that have masks with those that have none.
            labels = given[side].get("masks", torch.zeros(len(given[side]["indices"]), *size))
            sample[side]["is_moving"] = labels == MaskLabel.MOVING


def ids_without_depth(clips: Iterable[Clip], model: FamilySettings) -> list[str]:
    """The clips that have no depth for a model that lifts it."""
    return [clip.id for clip in clips if not clip.has_depth] if model.needs.depth else []
