"""A model family of your own: flow matching in pixels, given the first frame and each camera.

With the family in the table, this script is the `c2v` command:

    python examples/model_family.py train DATASET RUN --model pixel-flow --preset tiny
    python examples/model_family.py generate RUN FOLDER
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from jobs.cli import main
from models.batch import Batch, Frames
from models.families import FAMILIES
from models.family import Family
from models.interface import FamilySettings, GenerativeModel
from models.networks.layers import device_of, dtype_of, per_frame
from models.networks.noise import Generators, draw_noise
from models.networks.rays import plucker_rays
from models.training.recipe import Recipe


@dataclass(frozen=True)
class EulerSampling:
    steps: int = 10


@dataclass(frozen=True)
class FlowSettings(FamilySettings):
    architecture: str = "pixel_flow"
    frame_count: int = 4
    frame_size: int = 32
    width: int = 16
    trained_parts: tuple[str, ...] = ("network",)
    sampling: EulerSampling = EulerSampling()


class PixelFlow(GenerativeModel):
    def __init__(self, settings: FlowSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = nn.Sequential(
            nn.Conv2d(3 + 3 + 6 + 1, settings.width, 5, padding=2),
            nn.SiLU(),
            nn.Conv2d(settings.width, 3, 5, padding=2),
        )

    def loss(self, batch: Batch, generator: torch.Generator) -> Tensor:
        clean = batch.video.frames.to(device_of(self)) / 127.5 - 1
        noise = draw_noise(clean.shape, generator, clean.device)
        time = torch.rand(len(batch), 1, 1, 1, 1, generator=generator).to(clean.device)
        return (self.velocity(noise.lerp(clean, time), time, batch) - clean + noise).square().mean()

    @torch.no_grad()
    def sample(
        self, batch: Batch, generator: Generators, sampling: EulerSampling | None = None
    ) -> Frames:
        steps, size = (sampling or self.settings.sampling).steps, self.settings.frame_size
        video = draw_noise((*batch.video.cameras.shape, size, size, 3), generator, device_of(self))
        for time in torch.arange(steps, device=video.device) / steps:
            video += self.velocity(video, time, batch) / steps
        return ((video + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)

    def velocity(self, noisy: Tensor, time: Tensor, batch: Batch) -> Tensor:
        """Videos are (batch, frame, height, width, channel)."""
        reference = batch.video.frames[:, :1].to(noisy.device) / 127.5 - 1
        rays = plucker_rays(batch.video.cameras, self.settings.frame_size, noisy.device)
        inputs = noisy, reference.expand_as(noisy), rays, time.expand_as(noisy[..., :1])
        return per_frame(self.network, torch.cat(inputs, dim=-1).to(dtype_of(self)))


class FlowFamily(Family[FlowSettings]):
    settings_type, names = FlowSettings, ["pixel-flow"]

    def settings(self, name: str, preset: str) -> FlowSettings:
        return FlowSettings(width=64 if preset == "thesis" else 16)

    def build(self, settings: FlowSettings) -> PixelFlow:
        return PixelFlow(settings)

    def recipe(self, settings: FlowSettings, preset: str) -> Recipe:
        return Recipe(steps=500, batch_size=2, learning_rate=1e-2, precision="32-true")


if __name__ == "__main__":
    FAMILIES.append(FlowFamily())
    main()
