"""The `sharp` preset, whose network mends the 3D cache's renderings."""

from dataclasses import replace

import pytest
import torch

from clipset import InputError
from clipset.cameras import invert
from clipset.room import render_tour
from models.batch import Batch, Cameras, Views
from models.building import build_model
from models.cache3d import Views as CacheViews
from models.cache3d import create_cache
from models.checkpoint import step_folder
from models.networks.autoencoder import Autoencoder
from models.presets import model_settings
from models.settings import SamplingSettings
from models.training.choices import chosen_model, chosen_recipe
from models.training.job import train
from models.training.options import TrainOptions
from tests.models import runs
from tests.models.runs import FRAMES, SIZE
from tests.models.samples import seeded

SHARP = model_settings("explicit", "sharp")
SPECK = replace(
    runs.speck("explicit"), camera=None, explicit=SHARP.explicit, trained_parts=SHARP.trained_parts
)
SPECK = replace(SPECK, sampling=SHARP.sampling)


@pytest.fixture(scope="module")
def batch():
    tour = render_tour(0, FRAMES + 1, SIZE, SIZE, fps=4)
    poses = tour.camera_from_world @ invert(tour.camera_from_world[0])

    def views(numbers):
        frames, depth = (torch.from_numpy(x[None, numbers]) for x in (tour.frames, tour.depth))
        cameras = Cameras(poses[None, numbers], tour.intrinsics[None, numbers])
        return Views(cameras, frames, depth=depth)

    return Batch(views([*range(FRAMES)]), torch.tensor([1]), views([FRAMES]))


@pytest.mark.parametrize("steps", [1, 3])
def test_a_new_model_gives_the_caches_filled_rendering(batch, steps):
    model, given, path = build_model(SPECK), batch.given_views(), batch.video.cameras
    cache, cameras = create_cache("gaussians"), given.cameras
    columns = given.frames, cameras.camera_from_world, cameras.intrinsics, given.depth
    cache.update(CacheViews(*(each[0] for each in columns)))
    frames, _ = cache.render(path.camera_from_world[0], path.intrinsics[0], SIZE, SIZE)
    with model.autoencoder.at_its_fastest():
        expected = model.autoencoder.encode((255 * frames[None]).round().to(torch.uint8))

    sampling = SamplingSettings(steps=steps, guidance=1.0)
    torch.testing.assert_close(model.sample_latents(batch, seeded(), sampling), expected)


def test_wrong_depth_shows_as_disagreement(batch):
    model = build_model(SPECK)
    wrong = replace(batch, context=replace(batch.context, depth=batch.context.depth / 2))
    right, doubted = (model.render(each).cues[:, :, 2].mean() for each in (batch, wrong))
    assert doubted > 1.5 * right


def test_a_run_encodes_its_windows_once_and_resumes_exactly(tmp_path, monkeypatch):
    (settings := tmp_path / "model.json").write_text(SPECK.to_json())
    data, weights = runs.write_data(tmp_path / "data"), tmp_path / "autoencoder.safetensors"
    options = TrainOptions(
        str(settings), weights=runs.write_autoencoder(weights), windows=2, steps=2, devices=1,
        validation_windows=1, sample_every=0, save_every=1,
    )  # fmt: skip
    run = tmp_path / "run"
    last = train(data, run, options).rename(tmp_path / "unbroken")
    monkeypatch.delattr(Autoencoder, "encode")

    runs.assert_same_model(train(data, run, options), last)
    first, second = (runs.saved_tensors(step_folder(run, step)) for step in (1, 2))
    assert not torch.equal(*(each["unet.head.convolution.weight"] for each in (first, second)))


def test_options_that_do_not_fit_are_refused(batch):
    with pytest.raises(InputError, match="sharp: not a preset of implicit, only of explicit"):
        chosen_model(TrainOptions("implicit", "sharp"))
    options = TrainOptions("explicit", "tiny", windows=8)
    with pytest.raises(InputError, match="--windows: only the sharp preset"):
        chosen_recipe(options, chosen_model(options))
    with pytest.raises(InputError, match="guidance"):
        build_model(SPECK).sample(batch, seeded(), SamplingSettings(guidance=2.0))
