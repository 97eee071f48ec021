"""A model from its settings."""

from models.families import family_of
from models.interface import FamilySettings, GenerativeModel


def build_model(settings: FamilySettings) -> GenerativeModel:
    """Build a model of any family with random weights: `build_model(named_settings("3dim"))`."""
    return family_of(settings).build(settings)
