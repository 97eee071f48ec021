"""How the video diffusion models are built and trained, and which weights they start from."""

from dataclasses import replace

import torch
from torch import Tensor

from clipset.errors import InputError
from models.cache3d import mvsplat
from models.cache3d.mvsplat.checkpoint import ADVICE
from models.explicit.mending import MendingDiffusion
from models.explicit.model import ExplicitDiffusion
from models.family import SCRATCH, Family
from models.loading import load_autoencoder, load_published
from models.networks.autoencoder import Autoencoder
from models.presets import model_settings
from models.settings import ModelSettings
from models.training.options import FAMILY_OPTIONS, TrainOptions
from models.training.recipe import Recipe
from models.video_diffusion import VideoDiffusion
from models.video_diffusion.presets import MODELS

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
SHARP = replace(
    TINY,
    steps=200,
    batch_size=2,
    micro_batch=2,
    rate_shares={},
    context=(1, 4),
    cache_latents=False,
    windows=36,
    validation_windows=2,
)
# The published steps and batch, with the rate of upstream's configuration.
EXPLICIT = Recipe(steps=20_000, batch_size=32, learning_rate=1e-5)
RECIPES = {
    "thesis": Recipe(),
    "tiny": TINY,
    "miniature": Recipe(steps=10, batch_size=2, precision="32-true", validation_windows=2),
}


class VideoDiffusionFamily(Family[ModelSettings]):
    settings_type, names, options = ModelSettings, MODELS, FAMILY_OPTIONS
    settings = staticmethod(model_settings)

    def build(self, settings: ModelSettings) -> VideoDiffusion:
        if settings.explicit and settings.explicit.mends_renderings:
            return MendingDiffusion(settings)
        return ExplicitDiffusion(settings) if settings.explicit else VideoDiffusion(settings)

    def recipe(self, settings: ModelSettings, preset: str) -> Recipe:
        if settings.explicit and settings.explicit.mends_renderings:
            return SHARP
        if preset == "sharp":
            raise InputError("--preset sharp: its recipe is for settings with mends_renderings")
        recipe = EXPLICIT if settings.explicit and preset == "thesis" else RECIPES[preset]
        if settings.frame_weighting != "log":
            return recipe
        # Upstream's weighted loss is smaller than ours by the number of frames.
        return replace(recipe, gradient_clip=recipe.gradient_clip * settings.frame_count)

    def start(self, settings: ModelSettings, asked: str | None) -> str:
        """By default, the published model that this one adds to."""
        if not settings.clip:
            return asked or SCRATCH
        if asked == SCRATCH:
            raise InputError("--start scratch: CLIP cannot be learned here; use --preset tiny")
        return asked or ("cami2v" if settings.needs.context else "dynamicrafter")

    def with_motion_caption(self, settings: ModelSettings) -> ModelSettings:
        if not settings.clip:
            return super().with_motion_caption(settings)
        return replace(settings, motion_caption=True)

    def pretrained(
        self, settings: ModelSettings, name: str | None, weights: str | None
    ) -> dict[str, Tensor]:
        if name:
            return load_published(name, weights, settings=settings).state_dict()
        with torch.device("meta"):
            autoencoder = Autoencoder(settings.autoencoder)
        return load_autoencoder(autoencoder, weights).state_dict(prefix="autoencoder.")

    def extra_tensors(
        self, settings: ModelSettings, options: TrainOptions, is_new: bool
    ) -> dict[str, Tensor]:
        """MVSplat's, which no hub could supply again."""
        if settings.explicit is None or settings.explicit.lifts_depth:
            if options.mvsplat:
                raise InputError("--mvsplat: this model does not use it; explicit-mvsplat does")
        elif options.mvsplat:
            return mvsplat.load(options.mvsplat).state_dict(prefix="mvsplat.")
        elif is_new:
            raise InputError(f"--mvsplat: this model needs MVSplat's weights. {ADVICE}")
        return {}
