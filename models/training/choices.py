"""The model and the recipe of a run: a preset's, under the options that the user gave."""

from dataclasses import fields, replace

from clipset.errors import InputError
from clipset.support.options import flag
from clipset.support.text import read_text
from models.any_settings import named_settings, settings_from_json
from models.families import family_of
from models.interface import FamilySettings
from models.training.options import FAMILY_OPTIONS, TrainOptions
from models.training.recipe import Recipe


def chosen_model(options: TrainOptions) -> FamilySettings:
    if options.model.lower().endswith(".json"):
        settings = settings_from_json(read_text(options.model), options.model)
    else:
        settings = named_settings(options.model, options.preset)
    if options.motion_caption:
        settings = family_of(settings).with_motion_caption(settings)
    return replace(settings, trained_parts=options.parts or settings.trained_parts)


def chosen_recipe(options: TrainOptions, model: FamilySettings) -> Recipe:
    family = family_of(model)
    for name in FAMILY_OPTIONS:
        if getattr(options, name) and name not in family.options:
            raise InputError(f"{flag(name)}: a {model.architecture} model does not use it")
    recipe = family.recipe(model, options.preset)
    if options.windows and not recipe.windows:
        raise InputError("--windows: only the sharp preset trains on a fixed set of windows")
    given = {each.name: getattr(options, each.name, None) for each in fields(Recipe)}
    return replace(recipe, **{name: value for name, value in given.items() if value is not None})
