"""The settings of the video diffusion models, by name and size."""

from collections.abc import Collection

from clipset.errors import InputError
from models.settings import ModelSettings
from models.video_diffusion.presets import MODELS, PRESETS, SHARP_MODELS


def model_settings(name: str, preset: str = "thesis") -> ModelSettings:
    """Return a video model's settings at the size "thesis", "tiny", "sharp" or "miniature".

    Vary them with `dataclasses.replace(model_settings("implicit", "tiny"), frame_count=8)`.
    """
    check_choice(name, preset, MODELS)
    return PRESETS[preset](MODELS[name])


def check_choice(name: str, preset: str, names: Collection[str]) -> None:
    for kind, choice, known in (("model", name, names), ("preset", preset, PRESETS)):
        if choice not in known:
            raise InputError(f"{choice}: no such {kind}; choose from {', '.join(known)}")
    if preset == "sharp" and name not in SHARP_MODELS:
        raise InputError(f"sharp: not a preset of {name}, only of {', '.join(SHARP_MODELS)}")
