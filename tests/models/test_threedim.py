"""3DiM's networks and loss, and its way through training and generating."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation
from torch.utils.data import default_collate

import clipset
from clipset.cameras import pinhole, rigid, scale_world
from clipset.errors import InputError
from clipset.samples import Sampling, Window, load_sample
from clipset.video import read_video
from models.any_settings import named_settings, settings_from_json
from models.batch import Batch, Cameras
from models.building import build_model
from models.checkpoint import find_checkpoint, load_trained, read_header
from models.generation.job import generate
from models.generation.options import FromClips, FromImage, GenerateOptions
from models.threedim.blocks import RayAttention
from models.threedim.diffusion import scales
from models.threedim.embedding import LevelCondition, pair_rays
from models.threedim.presets import MODELS, PRESETS, TINY
from models.threedim.settings import ThreeDimSampling
from models.training.job import train
from models.training.options import TrainOptions
from tests.models.runs import assert_same_model
from tests.models.samples import awaken, seeded

TRAINING = TrainOptions("3dim", "miniature", steps=4, learning_rate=0.01, sample_every=0)
QUICK = ThreeDimSampling(steps=2, guidance=2)


def clip_batch(data, size, frames=range(0, 12, 6), videos=1):
    sample = load_sample(clipset.open(data)["a"], Window(frames), Sampling(size=(size, size)))
    return Batch.from_samples(default_collate([sample] * videos))


def with_poses(batch, camera_from_world):
    cameras = replace(batch.video.cameras, camera_from_world=camera_from_world)
    return replace(batch, video=replace(batch.video, cameras=cameras))


def awake(name, preset="tiny"):
    return awaken(build_model(named_settings(name, preset)))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("threedim"), TRAINING)


def test_settings_survive_json():
    for settings in (named_settings(name, preset) for name in MODELS for preset in PRESETS):
        assert settings_from_json(settings.to_json(), "model.json") == settings


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "4dim"}, "architecture"),
        ({"frame_size": 100}, "multiple of 8"),
        ({"training_frames": 1}, "at least 2"),
        ({"network": {"heads": 3}}, "multiples of heads"),
        ({"network": {"embedding_width": 7}}, "even"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(changes, cause):
    with pytest.raises(InputError, match=rf"model\.json: .*{cause}"):
        settings_from_json(json.dumps({"architecture": "3dim"} | changes), "model.json")


def test_the_papers_size_is_near_its_471_million_parameters_and_runs():
    with torch.device("meta"):
        model = build_model(named_settings("3dim"))
        images, rays = torch.empty(1, 128, 128, 3), torch.empty(1, 2, 128, 128, 6)
        predicted = model.predict(images, torch.empty(1), images, rays, torch.tensor([False]))
    assert predicted.shape == images.shape
    assert sum(each.numel() for each in model.parameters()) == pytest.approx(471e6, rel=0.03)


@pytest.mark.parametrize("name", MODELS)
def test_every_weight_learns_with_or_without_recomputing(data, name):
    model, batch, gradients = awake(name), clip_batch(data, 32), []
    for recompute in (False, True):
        model.checkpoint_gradients(recompute)
        gradients.append(torch.autograd.grad(model.loss(batch, seeded()), model.parameters()))
    assert all(gradient.any() for gradient in gradients[0])
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", MODELS)
def test_a_view_depends_on_the_reference_and_the_camera_but_not_its_target(data, name):
    model, batch = awake(name), clip_batch(data, 32)

    def view(batch):
        return model.sample(batch, seeded(), QUICK)[0, 1]

    def dimmed(frame):
        frames = batch.video.frames.clone()
        frames[:, frame] //= 2
        return replace(batch, video=replace(batch.video, frames=frames))

    assert view(dimmed(1)).equal(view(batch))
    assert not view(dimmed(0)).equal(view(batch))
    backward = with_poses(batch, batch.video.cameras.camera_from_world[:, ::-1])
    assert not view(backward).equal(view(batch))


def test_a_clips_world_and_unit_play_no_part(data):
    model, batch = awake("3dim"), clip_batch(data, 32)
    old_from_new = rigid(Rotation.from_rotvec([1, 2, 3]).as_matrix(), np.array([4.0, 5, 6]))
    moved = with_poses(batch, scale_world(batch.video.cameras.camera_from_world @ old_from_new, 40))
    loss = model.loss(batch, seeded()).item()
    rescaled = replace(moved, median_depth=40 * batch.median_depth)
    assert model.loss(rescaled, seeded()).item() == pytest.approx(loss, rel=1e-5)
    assert model.loss(moved, seeded()).item() != pytest.approx(loss, rel=1e-3)


def test_the_unconditional_branch_sees_no_cameras():
    model, images, hidden = awake("3dim"), torch.randn(1, 32, 32, 3), torch.tensor([True])
    first, second = (
        model.predict(images, torch.zeros(1), images, torch.randn(1, 2, 16, 16, 6), hidden)
        for _ in range(2)
    )
    assert first.equal(second)


def test_the_loss_is_that_of_the_noise_whose_variance_is_sigmoid_of_minus_log_snr(data):
    model, batch = awake("3dim", "miniature"), clip_batch(data, 16, videos=200)
    images, shares = batch.video.frames.flatten(0, 1) / 127.5 - 1, []

    def knowing(noisy, log_snr, condition, rays, hidden):
        others = images.view(-1, 2, 16, 16, 3).flip(1).flatten(0, 1)
        assert condition[~hidden].equal(others[~hidden])
        assert condition[hidden].std() == pytest.approx(1, abs=0.02)
        shares.append(hidden.float().mean())
        signal = scales(log_snr)[0]
        return (noisy - signal * images) / torch.sigmoid(-log_snr).sqrt().view_as(signal)

    model.predict = knowing
    assert model.loss(batch, seeded()) < 1e-6
    assert shares[0] == pytest.approx(0.1, abs=0.04)
    model.predict = lambda noisy, *_: torch.zeros_like(noisy)
    assert model.loss(batch, seeded()).item() == pytest.approx(1, abs=0.01)


def test_ray_attention_follows_a_turn_before_it_has_learned():
    turn = Rotation.from_rotvec([0, -np.arctan(0.25), 0]).as_matrix()  # Four cells to the right.
    poses = rigid(np.stack([np.eye(3), turn]), np.zeros(3))
    rays = pair_rays(Cameras(poses[None], pinhole(np.ones((1, 2)), 1.0)), torch.ones(1), 16)
    features = torch.zeros(1, 2, 16, 16, 32)
    features[0, 0, 8, 12] = 1
    layer = RayAttention(32, TINY.network)
    torch.nn.init.eye_(layer.attention.out.weight)
    torch.nn.init.eye_(layer.attention.value.weight)
    fetched = layer(features, LevelCondition(features, rays[..., 3:]))[0, 1].mean(dim=-1)
    assert divmod(fetched.argmax().item(), 16) == (8, 8)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gives_nearly_the_same_view(data, dtype):
    model, batch = awake("3dim"), clip_batch(data, 32)
    exact = model.sample(batch, seeded(), QUICK).float()
    with torch.autocast("cpu", dtype):
        mixed = model.sample(batch, seeded(), QUICK)
    for frames in (mixed, model.to(dtype).sample(batch, seeded(), QUICK)):
        assert (frames - exact).abs().mean() < 3


def test_a_resumed_run_equals_an_unbroken_one(data, tmp_path):
    last = train(data, tmp_path / "run", replace(TRAINING, save_every=2))
    last.rename(tmp_path / "unbroken")
    assert_same_model(train(data, tmp_path / "run", TRAINING), tmp_path / "unbroken")


def test_a_checkpoint_needs_nothing_else(data, trained, tmp_path):
    header = read_header(find_checkpoint(trained))
    assert (header.architecture, header.origin) == ("3dim", None)
    later = train(data, tmp_path, replace(TRAINING, start=str(trained), learning_rate=1e-9))
    weights = (load_trained(each).state_dict() for each in (trained, later))
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize(
    ("options", "context"),
    [({"conditioning": "fixed"}, []), ({"last_views": 2}, [2])],
)
def test_context_is_read_only_on_request_and_recorded_only_if_read(
    trained, tmp_path, options, context
):
    def given(name, **changes):
        generate(trained, tmp_path / name, GenerateOptions(steps=1, **changes))
        return [path.read_bytes() for path in sorted((tmp_path / name).glob("conditioning/e/*"))]

    three = FromClips(context=(3, 3))
    reference, *views = given("all", from_clips=three)
    assert given("default") == [reference]
    chosen = given("chosen", from_clips=three, **options)
    assert chosen == [reference, *(views[index] for index in context)]


def test_videos_are_generated_from_clips_and_from_an_image(data, trained, tmp_path):
    generate(trained, tmp_path / "clips", GenerateOptions(steps=2, last_views=2))
    generated, target = (
        read_video(tmp_path / f"clips/{x}/e.mp4") for x in ("generated", "targets")
    )
    assert generated.shape == target.shape == (4, 16, 16, 3)
    assert np.abs(generated[0] - target[0].astype(int)).mean() < 2
    assert '"copied_frames": 1,' in (tmp_path / "clips/records/e.json").read_text()
    with pytest.raises(InputError, match="--last-views 2, not none"):
        generate(trained, tmp_path / "clips", GenerateOptions(steps=2))
    with pytest.raises(InputError, match="--eta: not a setting"):
        generate(trained, tmp_path / "eta", GenerateOptions(eta=0.5))

    Image.fromarray(clipset.open(data)["a"].frames(0)).save(tmp_path / "photo.png")
    photo = FromImage(tmp_path / "photo.png", move="orbit-left")
    generate(trained, tmp_path / "photo", GenerateOptions(from_image=photo, steps=2))
    assert len(read_video(tmp_path / "photo/generated/photo.mp4")) == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cache_latents": True}, "--cache-latents: a 3dim model does not use it"),
        ({"start": "cami2v"}, "shares no weights"),
        ({"model": "cami2v", "steps": 5}, "another --model\\. Repeat"),
    ],
)
def test_what_belongs_to_video_models_is_refused(data, trained, changes, cause):
    with pytest.raises(InputError, match=cause):
        train(data, trained.parents[1], replace(TRAINING, **changes))
