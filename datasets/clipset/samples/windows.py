"""Which frames of a clip a sample shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from clipset.errors import InputError

ContextStrategy = Literal["anywhere", "after", "next", "furthest", "outside", "covering"]

# Frames this close to the target all but show it, so evaluation takes no context from them.
LEAK_FRAMES = 4
USUAL_CONTEXT_VIEWS = 4


@dataclass(frozen=True)
class Sampling:
    """What a sample holds. The defaults are the published recipe's; ranges are inclusive."""

    frames: int = 16
    """The length of the target video."""
    size: tuple[int, int] = (256, 256)
    """Height and width, after the largest central crop of that shape."""
    stride: tuple[int, int] = (1, 10)
    """The step between target frames. A short clip gets the steps that fit it."""
    context: tuple[int, int] = (1, USUAL_CONTEXT_VIEWS)
    """The number of context views."""
    context_from: ContextStrategy = "anywhere"
    """"after" takes frames later than the target, and "next" and "furthest" give one view.
    "outside" is before or after the target, and "covering" the frames there that see most of it."""
    depth: bool = False
    """Add depth and confidence, and use the cameras that they agree with."""
    pixels: bool = True
    """Turn off to skip decoding frames, as when their latents are cached."""
    reference_cameras: bool = True
    """Without `depth`, use a clip's reference cameras where it has them."""
    drop_unrelated: bool = False
    """Replace context views that see none of the target. "covering" never takes such views."""
    metres: bool = False
    """Give cameras and depth in metres. A clip whose metres are not known is refused."""
    masks: bool = False
    """Add the labels of `clip.masks`. A clip that has none is refused."""
    layers: tuple[str, ...] = ()
    """Add these layers' results, each under the key "LAYER.RESULT"."""
    columns: tuple[str, ...] = ()
    """Add the values of these attached columns, under the key "columns"."""
    motion_caption: bool = False
    """End the caption with what the camera does in the target's frames."""

    def __post_init__(self) -> None:
        faults = {
            "frames must be at least 1": self.frames < 1,
            "size must be positive": min(self.size) < 1,
            "stride must be (least, most), from 1": not 1 <= self.stride[0] <= self.stride[1],
            "context must be (least, most), from 0": not 0 <= self.context[0] <= self.context[1],
            f"context_from must be one of {', '.join(get_args(ContextStrategy))}": (
                self.context_from not in get_args(ContextStrategy)
            ),
        }
        for fault, is_found in faults.items():
            if is_found:
                raise InputError(f"{fault}: {self}")

    @property
    def tail_frames(self) -> int:
        """Kept free after the target. Strategies that avoid the target agree, and so share it."""
        if self.context_from == "anywhere":
            return 0
        return LEAK_FRAMES + max(USUAL_CONTEXT_VIEWS, self.context[1])

    @property
    def min_frames(self) -> int:
        """The length of the shortest clip that gives a sample."""
        return max(self.frames + self.tail_frames, self.context[1])

    def longest_stride(self, frame_count: int) -> int:
        """For a clip of at least `min_frames`."""
        if self.frames == 1:
            return self.stride[1]
        return min(self.stride[1], (frame_count - self.tail_frames - 1) // (self.frames - 1))


TRAINING = Sampling()
EVALUATION = Sampling(stride=(8, 8), context_from="after")


@dataclass(frozen=True)
class Window:
    """Frame numbers in a clip."""

    target: range
    context: tuple[int, ...] = ()


def draw_window(
    frame_count: int, sampling: Sampling, rng: np.random.Generator, views: int | None = None
) -> Window:
    """A random window, blind to what frames see: `choose_window` adds that.

    `views` fixes the number of context views, which a batch must share.
    """
    longest = sampling.longest_stride(frame_count)
    stride = int(rng.integers(min(sampling.stride[0], longest), longest + 1))
    span = stride * (sampling.frames - 1)
    start = int(rng.integers(frame_count - sampling.tail_frames - span))
    target = range(start, start + span + 1, stride)
    candidates = context_candidates(frame_count, target, sampling.context_from)
    order = rng.permutation(len(candidates))
    views = draw_view_count(sampling, rng) if views is None else views
    return Window(target, tuple(candidates[i] for i in order[:views]))


def context_candidates(frame_count: int, target: range, strategy: ContextStrategy) -> Sequence[int]:
    """The frames from which a strategy takes context."""
    start, end, last = target[0], target[-1], frame_count - 1
    after = range(end + LEAK_FRAMES + 1, frame_count)
    match strategy:
        case "anywhere":
            return range(frame_count)
        case "after":
            return after
        case "next":
            return [end + 1]
        case "furthest":
            return [0 if start > last - end else last]
        case "outside" | "covering":
            return [*range(start - LEAK_FRAMES), *after]


def draw_view_count(sampling: Sampling, rng: np.random.Generator) -> int:
    return int(rng.integers(sampling.context[0], sampling.context[1] + 1))
