"""The table of model families. Settings and checkpoints can only name one that is in it."""

from typing import Any

from models.family import Family
from models.interface import FamilySettings
from models.threedim.family import ThreeDimFamily
from models.video_diffusion.family import VideoDiffusionFamily

FAMILIES: list[Family[Any]] = [VideoDiffusionFamily(), ThreeDimFamily()]


def family_of(settings: FamilySettings) -> Family[Any]:
    return {each.settings_type.architecture: each for each in FAMILIES}[settings.architecture]
