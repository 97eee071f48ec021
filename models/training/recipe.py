"""How a model is trained: each preset's values, under the options that the user gave."""

from dataclasses import dataclass, field, fields, replace
from math import prod
from pathlib import Path

from clipset.samples import Sampling
from clipset.samples.windows import ContextStrategy
from models.presets import model_settings
from models.settings import ModelSettings, Settings
from models.training.options import Precision, TrainOptions

UPSTREAM_GRADIENT_CLIP = 0.5


@dataclass(frozen=True)
class Recipe(Settings):
    """The defaults are the thesis's (section 6.1)."""

    steps: int = 50_000
    batch_size: int = 64
    micro_batch: int = 2
    learning_rate: float = 1e-4
    rate_shares: dict[str, float] = field(default_factory=dict)
    """By the start of a parameter's name: the share of that rate at which it learns, if not 1."""
    warmup_steps: int = 0
    decay_share: float = 0.0
    """The last part of the run, in which the rate falls linearly to nothing."""
    gradient_clip: float = UPSTREAM_GRADIENT_CLIP
    seed: int = 0
    stride: tuple[int, int] = (1, 10)
    context: tuple[int, int] = (1, 4)
    context_from: ContextStrategy = "anywhere"
    precision: Precision = "16-mixed"
    checkpoint_gradients: bool = True
    cache_latents: bool = False

    def rate_at(self, step: int) -> float:
        """For the update that follows `step` others."""
        rising = (step + 1) / (self.warmup_steps + 1)
        falling = (self.steps - step) / max(1.0, self.decay_share * self.steps)
        return self.learning_rate * min(1.0, rising, falling)

    def rate_share(self, parameter: str) -> float:
        return prod(
            share for start, share in self.rate_shares.items() if parameter.startswith(start)
        )

    def sampling(self, model: ModelSettings) -> Sampling:
        """What the model needs of each sample."""
        return Sampling(
            frames=model.frame_count,
            size=(model.frame_size, model.frame_size),
            stride=self.stride,
            context=self.context if model.context else (0, 0),
            context_from=self.context_from,
        )


TINY = Recipe(
    steps=2000,
    batch_size=8,
    micro_batch=8,
    learning_rate=2e-3,
    # It sums thousands of nearly equal rays and has no final norm: at the full rate it explodes.
    rate_shares={"camera.encoder.": 0.05},
    warmup_steps=40,
    decay_share=0.5,
    context=(0, 4),  # From scratch, nothing else teaches the model to do without.
    precision="32-true",
    checkpoint_gradients=False,
    cache_latents=True,
)
RECIPES = {
    "thesis": Recipe(),
    "tiny": TINY,
    "miniature": Recipe(steps=10, batch_size=2, precision="32-true"),
}


def chosen_model(options: TrainOptions) -> ModelSettings:
    if options.model.endswith(".json"):
        settings = ModelSettings.from_json(Path(options.model).read_bytes(), options.model)
    else:
        settings = model_settings(options.model, options.preset)
    return replace(settings, trained_parts=options.parts or settings.trained_parts)


def chosen_recipe(options: TrainOptions, model: ModelSettings) -> Recipe:
    recipe = RECIPES[options.preset]
    if model.frame_weighting == "log":
        # Upstream's weighted loss is smaller than ours by the number of frames.
        recipe = replace(recipe, gradient_clip=UPSTREAM_GRADIENT_CLIP * model.frame_count)
    given = {each.name: getattr(options, each.name, None) for each in fields(Recipe)}
    return replace(recipe, **{name: value for name, value in given.items() if value is not None})
