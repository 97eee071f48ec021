"""How 3DiM is built and trained."""

from dataclasses import replace

from models.family import Family
from models.threedim.model import ThreeDim
from models.threedim.presets import MODELS, PRESETS
from models.threedim.settings import ThreeDimSettings
from models.training.recipe import Recipe

PAPER = Recipe(
    steps=1_000_000,
    batch_size=64,  # Of two pairs each.
    warmup_steps=78_125,  # Ten million pairs.
    decay_share=0.1,
    gradient_clip=1.0,
    stride=(1, 120),  # A generated video spans up to 15 strides of 8.
    context=(0, 0),
)
ON_A_CPU = replace(PAPER, precision="32-true", checkpoint_gradients=False)
RECIPES = {
    "thesis": PAPER,
    "tiny": replace(
        ON_A_CPU,
        steps=4000,
        batch_size=2,
        micro_batch=2,
        learning_rate=5e-3,
        warmup_steps=50,
        decay_share=0.5,
        stride=(1, 40),  # Its samples have four frames.
    ),
    "miniature": replace(ON_A_CPU, steps=10, batch_size=2, warmup_steps=0, validation_windows=2),
}


class ThreeDimFamily(Family[ThreeDimSettings]):
    settings_type, names = ThreeDimSettings, MODELS

    def settings(self, name: str, preset: str) -> ThreeDimSettings:
        return replace(PRESETS[preset], network=replace(PRESETS[preset].network, **MODELS[name]))

    def build(self, settings: ThreeDimSettings) -> ThreeDim:
        return ThreeDim(settings)

    def recipe(self, settings: ThreeDimSettings, preset: str) -> Recipe:
        return RECIPES[preset]
