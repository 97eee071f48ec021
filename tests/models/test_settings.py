from dataclasses import dataclass

import pytest

from clipset.errors import InputError
from models import families
from models.presets import model_settings
from models.settings import ModelSettings
from models.training.options import TrainOptions
from models.training.start import chosen_start
from models.video_diffusion.family import VideoDiffusionFamily
from models.video_diffusion.presets import IMPLICIT_SWITCHES, MODELS, PRESETS, SHARP_MODELS


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_survive_json(preset):
    for name in SHARP_MODELS if preset == "sharp" else MODELS:
        settings = model_settings(name, preset)
        assert ModelSettings.from_json(settings.to_json()) == settings


def test_each_ablation_is_a_model_of_its_own():
    assert len({model_settings(name) for name in ["cami2v", *IMPLICIT_SWITCHES]}) == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"unet": {"depth": 3}}', "unet.depth"),
        ('{"camera": {"method": "dolly"}}', "camera.method"),
        ('{"frame_size": 100}', "multiple of 64"),
        ('{"sampling": {"steps": 0}}', "steps"),
        ('{"condition_dropout": NaN}', "condition_dropout: .*finite"),
        ("{", "Invalid JSON"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=rf"run\.json: .*{cause}"):
        ModelSettings.from_json(text, "run.json")


def test_unknown_names_list_the_known_ones():
    with pytest.raises(InputError, match="cami2v"):
        model_settings("cam")
    with pytest.raises(InputError, match="tiny"):
        model_settings("cami2v", "huge")


def test_a_family_on_the_video_unet_may_start_from_a_published_model(monkeypatch):
    @dataclass(frozen=True)
    class OwnSettings(ModelSettings):
        architecture: str = "own"

    class OwnFamily(VideoDiffusionFamily):
        settings_type, names = OwnSettings, ["own"]

    monkeypatch.setattr(families, "FAMILIES", [OwnFamily()])
    assert chosen_start(TrainOptions("own", start="cami2v"), OwnSettings()) == "cami2v"
