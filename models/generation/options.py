"""The options of `c2v generate`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from clipset.errors import InputError
from clipset.support.options import require_at_least
from models.training.options import ContextFrom

Move = Literal[
    "pan-left", "pan-right", "tilt-up", "tilt-down", "orbit-left", "orbit-right",
    "forward", "backward", "left", "right", "up", "down", "still",
]  # fmt: skip
DepthFrom = Literal["views", "clip"]


@dataclass(frozen=True)
class FromClips:
    """Videos that follow annotated clips, which are their targets."""

    data: str | Path | None = None
    """A folder or cloud URL that `c2v annotate` wrote. By default, the one the run trained on."""
    subset: str | None = None
    """Only the clips of this subset from `c2v curate`."""
    split: Path | None = None
    """A saved split (.json), which fixes the frames too, or a text file of ids or video names."""
    clips: tuple[str, ...] = ()
    """In place of a split: ids of clips, or names of videos, which mean all their clips."""
    count: int = 2000
    """Without --split or --clips, the most clips to take that the run did not train on."""
    allow_missing: bool = False
    """Go on without the named clips that are absent or too short."""
    context: tuple[int, int] | None = None
    """The least and the most context views. By default 1 4, and none for 3dim."""
    context_from: ContextFrom = "after"
    """Where in the clip the context lies. `covering` takes the views that see most of the video."""
    drop_unrelated: bool = False
    """Draw other context in place of views that see none of the video."""
    depth_from: DepthFrom = "views"
    """For explicit: stereo on the reference and context, or stored depth, made from targets too."""

    def __post_init__(self) -> None:
        if self.depth_from not in get_args(DepthFrom):
            raise InputError(f"--depth-from {self.depth_from}: expected views or clip")
        if self.split and self.clips:
            raise InputError("--split and --clips both name clips; give one")


@dataclass(frozen=True)
class FromImage:
    """Videos from an image of your own."""

    image: Path | None = None
    """The first frame."""
    caption: str = ""
    """What the video shows, for a model that reads text."""
    move: tuple[Move, ...] = ()
    """The camera's path, by name. Several give a video each."""
    amount: float = 1.0
    """The size of the move: 1 is 30 degrees, or a third of the usual distance to the scene."""
    fov: float = 65.0
    """For a move: the degrees that the image sees from left to right."""
    poses: Path | None = None
    """In place of a move, a RealEstate10K pose file that starts with the image's camera."""
    context_images: tuple[Path, ...] = ()
    """Further views of the scene."""
    context_poses: Path | None = None
    """A pose file with a line for each, in the world of --poses, or else of the image's camera."""
    depth: Path | None = None
    """For explicit: the image's depth, as .npy or .dep, in the poses' unit. 0 is unknown."""
    context_depths: tuple[Path, ...] = ()
    """The same for each context image. Without them, depth is measured between the images."""
    metric_model: str | None = None
    """In place of depth files, a metric depth model's id or folder. Poses are then in metres."""

    def __post_init__(self) -> None:
        moves = [self.move] if isinstance(self.move, str) else self.move or ()
        object.__setattr__(self, "move", tuple(dict.fromkeys(moves)))
        if unknown := [each for each in self.move if each not in get_args(Move)]:
            raise InputError(f"--move {unknown[0]}: expected one of {', '.join(get_args(Move))}")
        faults = {
            "--depth needs --image": self.depth and not self.image,
            "--metric-model needs --image": self.metric_model and not self.image,
            "--context-depths needs one file for each of --context-images": (
                len(self.context_depths) not in (0, len(self.context_images))
            ),
            "--image needs either --move or --poses": (
                self.image and bool(self.move) == bool(self.poses)
            ),
            "--move, --poses, --caption and --context-images need --image": (
                not self.image and (self.move or self.poses or self.caption or self.context_images)
            ),
            "--context-images and --context-poses go together": (
                bool(self.context_images) != bool(self.context_poses)
            ),
            "--fov must be between 0 and 180 degrees": not 0 < self.fov < 180,
            "--amount must be finite": not math.isfinite(self.amount),
        }
        if fault := next((fault for fault, is_found in faults.items() if is_found), None):
            raise InputError(fault)


@dataclass(frozen=True)
class GenerateOptions:
    from_clips: FromClips = FromClips()
    from_image: FromImage = FromImage()
    stride: int = 8
    """The step between the video's frames in the clip or pose file. A short one gets less."""
    steps: int | None = None
    """The number of denoising steps. By default the model chooses all the sampler's settings."""
    guidance: float | None = None
    """The scale of classifier-free guidance; 1 is none."""
    eta: float | None = None
    """For a video model: the share of fresh noise in a step."""
    conditioning: Literal["stochastic", "fixed"] | None = None
    """For 3dim: each step reads a view drawn from all so far, or always the first frame."""
    last_views: int | None = None
    """For 3dim: draw among so many of the latest views only."""
    seed: int = 0
    """With a video's name, it decides that video's noise."""
    precision: Literal["float32", "float16", "bfloat16"] | None = None
    """By default float16 on a GPU, and float32 on the CPU."""
    weights: str | None = None
    """A hub id or path for a published model, or for the frozen weights beneath a trained one."""
    devices: int | None = None
    """How many GPUs, by default all."""

    def __post_init__(self) -> None:
        if self.from_image.image and self.from_clips != FromClips():
            raise InputError("--image does not go with the options that choose clips")
        require_at_least(self, stride=1, devices=1)
