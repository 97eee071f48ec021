"""Training one network on the pixels of some views."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from eval.field.network import HashGridField
from eval.field.volume import RayBundle, Weights, render, take

GRID_RATE, MLP_RATE = 0.03, 0.01
# What agreeing with the matched depths counts for, beside the squared error in colour.
MATCHING_WEIGHT = 0.03
# A false match may cost only so much.
LEAST_LIKELIHOOD = 0.02


@dataclass(frozen=True)
class Schedule:
    passes: float
    """How often a pixel is drawn, on average."""
    conditioning_rays: float
    """The conditioning views' share of the rays, however many they are."""
    conditioning_loss: float
    """Their share of the loss."""


@dataclass(frozen=True)
class Targets:
    """Of the first views of a bundle, among which the conditioning views come first."""

    colours: Float[Tensor, "3 view height width"]
    conditioning_count: int
    likelihoods: Weights | None = None


@torch.enable_grad()
def train(
    network: HashGridField,
    bundle: RayBundle,
    targets: Targets,
    schedule: Schedule,
    random: torch.Generator,
) -> None:
    pixels = targets.colours[0].numel()
    conditioning_pixels = targets.colours[0, : targets.conditioning_count].numel()
    # More pixels get more steps and larger ones, in equal measure.
    steps = round(math.sqrt(schedule.passes * pixels) / 2)
    batch = 4 * steps
    given = round(schedule.conditioning_rays * batch)
    importance = targets.colours.new_full(
        (batch,), (1 - schedule.conditioning_loss) / (batch - given)
    )
    importance[:given] = schedule.conditioning_loss / given

    groups = [
        {"params": [network.grids], "lr": GRID_RATE},
        {"params": [network.hidden, network.output], "lr": MLP_RATE},
    ]
    # A cell's gradient is tiny, and the usual epsilon would drown it.
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-12, fused=True)
    decay = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 - 2 * step / steps))
    for _ in range(steps):
        draws = (
            torch.randint(conditioning_pixels, (given,), generator=random),
            torch.randint(conditioning_pixels, pixels, (batch - given,), generator=random),
        )
        chosen = torch.cat(draws).to(importance.device)
        offsets = torch.rand(batch, generator=random).to(importance.device)
        colours, weights = render(network, bundle.take(chosen), offsets)
        losses = (colours - take(targets.colours, chosen)).square().sum(dim=0)
        if targets.likelihoods is not None:
            likelihood = (weights * take(targets.likelihoods, chosen)).sum(dim=0)
            losses = losses - MATCHING_WEIGHT * (likelihood + LEAST_LIKELIHOOD).log()
        optimiser.zero_grad()
        (losses @ importance).backward()
        optimiser.step()
        decay.step()
