from dataclasses import replace

import pytest
import torch

from clipset.errors import InputError
from clipset.room import render_tour
from models.loading import load_published, start_from, start_from_scratch
from models.presets import model_settings
from models.video_diffusion import VideoDiffusion
from tests.models.samples import published_tensors, random_batch, seeded

FIRST_CONVOLUTION = "model.diffusion_model.input_blocks.0.0.weight"


def load(name, path, **options):
    return load_published(name, path, settings=model_settings(name, "miniature"), **options)


def assert_same_weights(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_of_trained_parts_is_laid_over_the_base(tmp_path, published):
    base, full = published_tensors("dynamicrafter"), published_tensors("motionctrl")
    old = {name.replace("fps_embedding", "framestride_embed"): x for name, x in base.items()}
    torch.save({"state_dict": old}, tmp_path / "model.ckpt")
    torch.save({key: full[key] for key in full.keys() - base}, tmp_path / "256_motionctrl.pt")
    model = load("motionctrl", tmp_path, base_weights=tmp_path)
    assert_same_weights(model, published("motionctrl"))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({FIRST_CONVOLUTION: None}, "1 missing"),
        ({FIRST_CONVOLUTION: torch.zeros(32, 4, 3, 3)}, "1 of the wrong shape"),
        ({"scale_arr": torch.zeros(1)}, "1 unexpected"),
    ],
)
def test_loading_is_strict(tmp_path, change, fault):
    tensors = published_tensors("dynamicrafter") | change
    torch.save({name: x for name, x in tensors.items() if x is not None}, tmp_path / "bad.pt")
    with pytest.raises(InputError, match=rf"bad\.pt.*{fault}"):
        load("dynamicrafter", tmp_path / "bad.pt")


def test_missing_weights_say_where_to_get_them(tmp_path, published):
    for path in (tmp_path, tmp_path / "256_cami2v.pt"):
        with pytest.raises(InputError, match=r"huggingface\.co/MuteApo/CamI2V"):
            load("cami2v", path)
    with pytest.raises(InputError, match=r"huggingface\.co/Doubiiu/DynamiCrafter"):
        start_from_scratch(published("cami2v"))


@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("motionctrl", "dynamicrafter"),
        ("cameractrl", "dynamicrafter"),
        ("cami2v", "dynamicrafter"),
        ("implicit-visual-only", "cami2v"),
        ("implicit", "cami2v"),
    ],
)
@torch.no_grad()
def test_new_modules_leave_the_base_models_output_unchanged(published, name, base):
    base = published(base)
    settings = replace(model_settings(name, "miniature"), frame_weighting="uniform")
    model = start_from(VideoDiffusion(settings), base).eval()
    batch = random_batch(settings, videos=1)
    batch = replace(
        batch,
        video=replace(batch.video, latents=base.autoencoder.encode(batch.video.frames)),
        context=replace(batch.context, latents=base.autoencoder.encode(batch.context.frames)),
    )
    if name == "implicit":  # The semantic stream adds tokens as soon as it is given views.
        batch = replace(batch, context=None)
    losses = (each.loss(batch, seeded()) for each in (model, base))
    torch.testing.assert_close(*losses, rtol=0, atol=1e-6)


def test_a_base_of_another_kind_is_refused(published):
    with pytest.raises(InputError, match="the base model: tensors do not fit"):
        start_from(VideoDiffusion(model_settings("cami2v", "miniature")), published("motionctrl"))


def test_the_real_autoencoder_reconstructs_a_room():
    with torch.device("meta"):
        model = VideoDiffusion(model_settings("implicit", "tiny"))
    autoencoder = start_from_scratch(model).autoencoder
    frames = torch.from_numpy(render_tour(0, 1, 64, 64).frames[None])
    error = (autoencoder.decode(autoencoder.encode(frames)).float() - frames).square().mean()
    assert 10 * torch.log10(255**2 / error) > 22
    assert [
        name for name, x in model.parts().items() if not next(x.parameters()).requires_grad
    ] == ["autoencoder"]
