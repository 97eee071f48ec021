"""What a model trains on and generates from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor

from clipset.errors import InputError

Frames = UInt8[Tensor, "batch view height width 3"]
Latents = Float[Tensor, "batch view channel height width"]


@dataclass(frozen=True)
class Cameras:
    """Cameras with OpenCV axes, and intrinsics divided by width and height.

    They stay in numpy, so that mixed precision never rounds them.
    """

    camera_from_world: Float[np.ndarray, "batch view 4 4"]
    intrinsics: Float[np.ndarray, "batch view 3 3"]

    def __post_init__(self) -> None:
        poses, intrinsics = self.camera_from_world, self.intrinsics
        if poses.shape[2:] != (4, 4) or intrinsics.shape != (*poses.shape[:2], 3, 3):
            raise InputError(
                "cameras: expected (batch, view, 4, 4) poses and (batch, view, 3, 3) intrinsics, "
                f"not {poses.shape} and {intrinsics.shape}"
            )
        if not (np.isfinite(poses).all() and np.isfinite(intrinsics).all()):
            raise InputError("cameras: a value is not finite")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of videos and of views in each."""
        return len(self.intrinsics), self.intrinsics.shape[1]

    def first(self) -> "Cameras":
        return Cameras(self.camera_from_world[:, :1], self.intrinsics[:, :1])

    def followed_by(self, others: "Cameras") -> "Cameras":
        return Cameras(
            np.concatenate([self.camera_from_world, others.camera_from_world], axis=1),
            np.concatenate([self.intrinsics, others.intrinsics], axis=1),
        )


@dataclass(frozen=True)
class Views:
    """Posed images. Latents spare the autoencoder; CLIP and the 3D cache need frames anyway."""

    cameras: Cameras
    frames: Frames | None = None
    latents: Latents | None = None
    depth: Float[Tensor, "batch view height width"] | None = None
    """Along the optical axis, in the cameras' unit; 0 is unknown. Of a video, only the first's."""
    is_in_video: Bool[np.ndarray, "batch view"] | None = None
    """Of context views: which are frames of the very video, and so must stay out of a 3D cache."""
    is_moving: Bool[Tensor, "batch view height width"] | None = None
    """The pixels that a 3D cache leaves out. Of a video, only the first's."""

    @classmethod
    def from_samples(cls, views: Mapping[str, Tensor]) -> Self:
        poses, intrinsics = views["camera_from_world"], views["intrinsics"]
        cameras = Cameras(poses.cpu().double().numpy(), intrinsics.cpu().double().numpy())
        frames = views["frames"].movedim(2, -1) if "frames" in views else None
        return cls(
            cameras,
            frames,
            views.get("latents"),
            views.get("depth"),
            is_moving=views.get("is_moving"),
        )

    def first(self) -> "Views":
        images = {name: x[:, :1] for name, x in self._images().items()}
        return Views(self.cameras.first(), **images)

    def followed_by(self, others: "Views") -> "Views":
        """With the kinds of image that both have."""
        ours, theirs = self._images(), others._images()
        images: dict[str, Any] = {
            name: torch.cat([ours[name], theirs[name]], dim=1) for name in ours.keys() & theirs
        }
        return Views(self.cameras.followed_by(others.cameras), **images)

    def to(self, device: torch.device | str) -> Self:
        return replace(self, **{name: x.to(device) for name, x in self._images().items()})

    def _images(self) -> dict[str, Any]:
        kinds = "frames", "latents", "depth", "is_moving"
        return {name: x for name in kinds if (x := getattr(self, name)) is not None}


class Renderings(NamedTuple):
    """A 3D cache as each of a video's cameras sees it, in the autoencoder's cells."""

    latents: Latents
    cues: Float[Tensor, "batch frame 3 height width"]
    """The share of a cell that is seen, the share that both the reference and the context see,
    and how far those two disagree there."""


@dataclass(frozen=True)
class Batch:
    """Videos to train on or to generate: `Batch.from_samples(next(iter(loader)))`."""

    video: Views
    """Its first frame is the reference. Sampling needs that one image, and every camera."""
    frame_stride: Int[Tensor, " batch"]
    """How many source frames apart the video's frames are."""
    context: Views | None = None
    """Further views of the scene, in the video's world. Models without context ignore them."""
    captions: tuple[str, ...] | None = None
    median_depth: Float[Tensor, " batch"] | None = None
    """Of each scene, in its cameras' unit. Without it, that unit is taken to be the usual one."""
    renderings: Renderings | None = None
    """From `MendingDiffusion.render`, which they spare."""

    @classmethod
    def from_samples(cls, samples: Mapping[str, Any]) -> Self:
        """Convert a DataLoader's batch of `clipset.samples`. Its views may have "latents" too."""
        context = Views.from_samples(samples["context"])
        if "indices" in samples["context"]:
            numbers, in_video = (samples[side]["indices"] for side in ("context", "target"))
            is_same = numbers[:, :, None] == in_video[:, None]
            context = replace(context, is_in_video=is_same.any(dim=2).cpu().numpy())
        return cls(
            Views.from_samples(samples["target"]),
            samples["stride"],
            context if context.cameras.shape[1] else None,
            tuple(samples["caption"]),
            samples.get("median_depth"),
        )

    def given_views(self) -> Views:
        """The reference, and then the context."""
        reference = self.video.first()
        return reference.followed_by(self.context) if self.context else reference

    def all_cameras(self) -> Cameras:
        """The video's, and then the context's."""
        cameras = self.video.cameras
        return cameras.followed_by(self.context.cameras) if self.context else cameras

    def __len__(self) -> int:
        return self.video.cameras.shape[0]

    def to(self, device: torch.device | str) -> Self:
        return replace(
            self,
            video=self.video.to(device),
            frame_stride=self.frame_stride.to(device),
            context=self.context and self.context.to(device),
        )
