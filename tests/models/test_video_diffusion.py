from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch.utils.data import default_collate

from clipset.errors import InputError
from models.batch import Batch, Cameras, Views
from models.networks.condition import Condition, Prompt
from models.settings import SamplingSettings
from models.video_diffusion.presets import EXPLICIT_VARIANTS, MODELS
from tests.models.samples import awaken, latent_batch, random_batch, seeded, tiny_model

TWO_STEPS = SamplingSettings(steps=2, guidance=2.0)


@pytest.fixture(scope="module")
def model():
    return awaken(tiny_model("implicit", frame_count=4))


@pytest.fixture
def batch(model):
    return latent_batch(model.settings)


def gradients(model, batch):
    model.zero_grad()
    model.loss(batch, seeded()).backward()
    return {name: x.grad for name, x in model.named_parameters() if x.grad is not None}


@pytest.mark.parametrize("name", [name for name in MODELS if name not in EXPLICIT_VARIANTS])
def test_every_trained_parameter_learns_and_only_context_models_read_context(name):
    model = awaken(tiny_model(name, frame_count=4, condition_dropout=0.0))
    model.train_only(model.settings.trained_parts)
    batch = latent_batch(model.settings, videos=1)
    learning = {name for name, gradient in gradients(model, batch).items() if gradient.any()}
    assert learning == {key for key, _ in model.named_parameters() if "autoencoder" not in key}
    other = replace(batch, context=replace(batch.context, latents=-batch.context.latents))
    differs = model.loss(batch, seeded()) != model.loss(other, seeded())
    assert differs == name.startswith("implicit")


@pytest.mark.parametrize(("name", "matters"), [("implicit", True), ("implicit-no-epipolar", False)])
def test_the_context_cameras_matter_through_epipolar_attention_alone(name, matters, batch):
    model, cameras = awaken(tiny_model(name, frame_count=4)), batch.context.cameras
    swapped = Cameras(cameras.camera_from_world[:, ::-1], cameras.intrinsics)
    other = replace(batch, context=replace(batch.context, cameras=swapped))
    assert (model.loss(batch, seeded()) != model.loss(other, seeded())) == matters


def test_a_tiny_model_learns_from_scratch(batch):
    model = tiny_model("implicit", frame_count=4)
    model.train_only(model.settings.trained_parts)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    before = model.loss(batch, seeded(99))
    for step in range(10):
        optimiser.zero_grad()
        model.loss(batch, seeded(step)).backward()
        optimiser.step()
    assert model.loss(batch, seeded(99)) < 0.9 * before


def test_checkpointing_keeps_the_gradients_and_stores_less(model, batch):
    model, results, stored = deepcopy(model), [], []
    for enabled in (False, True):
        model.checkpoint_gradients(enabled)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x, sizes=sizes: sizes.append(x.numel()) or x, lambda x: x
        ):
            results.append(gradients(model, batch))
        stored.append(sum(sizes))
    torch.testing.assert_close(*results)
    assert stored[1] < stored[0] / 4


def test_a_video_with_its_own_generator_does_not_depend_on_its_batch(model, batch):
    def second(views):
        cameras = Cameras(views.cameras.camera_from_world[1:], views.cameras.intrinsics[1:])
        return Views(cameras, latents=views.latents[1:])

    both = model.sample_latents(batch, [seeded(1), seeded(2)], TWO_STEPS)
    alone = Batch(second(batch.video), batch.frame_stride[1:], second(batch.context))
    torch.testing.assert_close(
        model.sample_latents(alone, [seeded(2)], TWO_STEPS), both[1:], rtol=0, atol=1e-4
    )


def test_sampling_reads_the_reference_alone_and_switches_dropout_off(published):
    model = deepcopy(published("cameractrl")).train()
    batch = random_batch(model.settings, videos=1)
    frames = model.sample(batch, seeded(), TWO_STEPS)
    reference = replace(batch, video=replace(batch.video, frames=batch.video.frames[:, :1]))
    assert torch.equal(model.sample(reference, seeded(), TWO_STEPS), frames)
    assert (frames.shape, frames.dtype) == (batch.video.frames.shape, torch.uint8)
    assert all(module.training for module in model.modules())


def test_a_step_is_one_call_and_the_rest_is_done_once(model, batch):
    model, calls = deepcopy(model), []
    prompt_keys = model.unet.middle[1].prompt_attention.image.key
    for module in (model.unet, model.camera, model.visual_stream, prompt_keys):
        module.register_forward_hook(lambda module, *_: calls.append(module))
    model.sample_latents(batch, seeded(), replace(TWO_STEPS, steps=3))
    assert [calls.count(x) for x in (model.unet, model.camera, model.visual_stream)] == [3, 1, 1]
    assert calls.count(prompt_keys) == 2  # Once for each branch.


@pytest.mark.parametrize("name", ["motionctrl", "implicit"])
def test_half_precision_follows_single(published, name):
    model = published(name)
    batch = random_batch(model.settings, videos=1, context_views=1)
    with torch.no_grad():
        expected, halved = (x.loss(batch, seeded()) for x in (model, deepcopy(model).bfloat16()))
        with torch.autocast("cpu", torch.bfloat16):
            mixed = model.loss(batch, seeded())
    torch.testing.assert_close([halved, mixed], [expected, expected], rtol=0.03, atol=0)


def test_skip_residuals_reach_the_decoder(model, batch):
    latents, levels = batch.video.latents, torch.tensor([10, 500])
    condition = Condition((Prompt(None, torch.ones(2, 1, 3, 32)),), latents, batch.frame_stride)
    zeros = [torch.zeros(width) for width in model.unet.skip_widths]
    plain = model.unet(latents, levels, condition)
    assert torch.equal(model.unet(latents, levels, condition, zeros), plain)
    assert not torch.allclose(
        model.unet(latents, levels, condition, [zeros[0] + 1, *zeros[1:]]), plain
    )


def test_a_batch_is_made_from_collated_samples(model):
    expected = random_batch(model.settings, context_views=0)

    def views(views, video):
        return {
            "camera_from_world": views.cameras.camera_from_world[video],
            "intrinsics": views.cameras.intrinsics[video],
            "frames": views.frames[video].permute(0, 3, 1, 2),
        }

    samples = [
        {
            "target": views(expected.video, video),
            "context": views(expected.context, video),
            "stride": 3 + video,
            "caption": "",
        }
        for video in range(2)
    ]
    batch = Batch.from_samples(default_collate(samples))
    assert batch.context is None
    expected = replace(expected, context=None)
    torch.testing.assert_close(model.loss(batch, seeded()), model.loss(expected, seeded()))


def test_a_batch_that_does_not_fit_is_refused(model, batch):
    video = batch.video
    faults = {
        "video cameras": replace(batch, video=video.first()),
        "video latents": replace(batch, video=replace(video, latents=video.latents[..., :4])),
        "uint8": replace(batch, video=replace(video, frames=torch.zeros(2, 4, 64, 64, 3))),
        "context: has no frames": replace(batch, context=Views(batch.context.cameras)),
        "captions": replace(batch, captions=("one",)),
    }
    for cause, faulty in faults.items():
        with pytest.raises(InputError, match=cause):
            model.loss(faulty, seeded())
    with pytest.raises(InputError, match="no such part"):
        model.train_only(["text_encoder"])
