"""Training, generating and the 3D cache on the pretended GPU."""

from dataclasses import replace

import pytest
import torch

from models import cache3d
from models.any_settings import named_settings
from models.building import build_model
from models.cache3d.mvsplat import MVSplat
from models.generation.job import generate
from models.generation.options import FromClips, GenerateOptions
from models.networks import camera_encoder, rays
from models.networks.epipolar import pattern
from models.settings import SamplingSettings
from models.training.job import train
from models.training.options import TrainOptions
from models.video_diffusion import ddim
from tests.cuda.machine import pretended_gpu
from tests.models import runs, scenes
from tests.models.samples import awaken, random_batch, seeded

pytestmark = pytest.mark.filterwarnings("ignore:drawing Gaussians", "ignore:epipolar attention")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return runs.write_data(tmp_path_factory.mktemp("data"), {"a": "train", "b": "test"})


def small_model(name):
    """Only the first has CLIP and every kind of layer."""
    is_whole = name in ("implicit", "3dim")
    return awaken(build_model(named_settings(name, "miniature") if is_whole else runs.speck(name)))


def learn_and_sample(model, device):
    batch = random_batch(model.settings, videos=1)
    if model.settings.needs.depth:
        video, context = (
            replace(views, depth=torch.full(views.frames.shape[:-1], 2.0))
            for views in (batch.video, batch.context)
        )
        batch = replace(batch, video=video, context=context)
    model.eval().to(device).checkpoint_gradients()
    loss = model.loss(batch, seeded())
    loss.backward()
    frames = model.sample(batch, seeded(), replace(model.settings.sampling, steps=2))
    assert loss.device.type == device
    return loss.detach().cpu(), frames.cpu().float()


@pytest.mark.parametrize("name", ["implicit", "motionctrl", "cameractrl", "explicit", "3dim"])
def test_a_model_learns_and_samples_as_on_the_cpu(name, monkeypatch):
    monkeypatch.setattr(pattern, "GPU_DENSE_PAIRS", 2**14)  # So that the finest level has tiles.
    model = small_model(name)
    loss, frames = learn_and_sample(model, "cpu")
    with pretended_gpu():
        gpu_loss, gpu_frames = learn_and_sample(model, "cuda")
    torch.testing.assert_close(gpu_loss, loss)
    torch.testing.assert_close(gpu_frames, frames, rtol=0, atol=1)


def test_a_model_with_clip_samples_with_float16_weights():
    model = small_model("implicit").eval()
    batch, sampling = random_batch(model.settings, videos=1), SamplingSettings(steps=1)
    expected = model.sample_latents(batch, seeded(), sampling)
    with pretended_gpu():
        found = model.to("cuda", torch.float16).sample_latents(batch, seeded(), sampling).cpu()
    assert (found - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (
            camera_encoder,
            "plucker_rays",
            lambda path, size, _: rays.plucker_rays(path, size, torch.device("cpu")),
        ),
        (
            ddim,
            "draw_noise",
            lambda shape, rng, device: torch.randn(shape, generator=rng, device=device),
        ),
    ],
)
def test_a_planted_fault_passes_on_the_cpu_and_is_caught(module, name, fault, monkeypatch):
    monkeypatch.setattr(module, name, fault)
    model = small_model("cami2v")
    learn_and_sample(model, "cpu")
    with pretended_gpu(), pytest.raises(RuntimeError, match="device"):
        learn_and_sample(model, "cuda")


@pytest.mark.parametrize("name", ["explicit", "3dim"])
def test_the_commands_train_resume_and_generate_in_half_precision(name, data, tmp_path, capsys):
    run = tmp_path / "run"
    options = TrainOptions(name, "miniature", batch_size=1, precision="16-mixed", sample_every=0)
    options = replace(options, validation_windows=1)
    if name != "3dim":
        options = replace(
            options,
            model=runs.write_settings(tmp_path / "speck.json", name),
            weights=runs.write_autoencoder(tmp_path / "autoencoder.safetensors"),
            context=(1, 2),
            cache_latents=True,
            sample_every=2,
        )
    with pretended_gpu():
        train(data, run, replace(options, steps=1, sample_every=0, validate_every=0))
        train(data, run, replace(options, steps=2))
        generate(run, tmp_path / "out", GenerateOptions(FromClips(count=1), steps=1))
    assert "from step 1 on 1 x cuda" in capsys.readouterr().out
    assert '"float16"' in (tmp_path / "out/settings.json").read_text()
    assert len(list((tmp_path / "out/generated").iterdir())) == 1


@pytest.mark.parametrize("representation", [*scenes.FROM_DEPTH, "mvsplat"])
def test_a_cache_draws_as_on_the_cpu_even_under_autocast(representation):
    tour = scenes.room()
    network = MVSplat().eval() if representation == "mvsplat" else None

    def drawn(device):
        names = "frames", "camera_from_world", "intrinsics", "depth"
        views = (torch.as_tensor(getattr(tour, name)[scenes.ENDS]).to(device) for name in names)
        cache = scenes.filled(
            representation, cache3d.Views(*views), network=network and network.to(device)
        )
        frames, masks = scenes.render(cache, tour, scenes.MIDDLE)
        assert frames.device.type == masks.device.type == device
        return frames.cpu(), masks.cpu()

    expected = drawn("cpu")
    with pretended_gpu(), torch.autocast("cuda"):
        torch.testing.assert_close(drawn("cuda"), expected, rtol=0, atol=1 / 1000)
