"""The Explicit Model as a network. Its commands are in test_explicit_commands.py."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from clipset import InputError
from clipset.cameras import invert, rigid, scale_world
from clipset.room import render_tour
from models.batch import Batch, Cameras, Views
from models.building import build_model
from models.cache3d import create_cache
from models.explicit.rendering import render_paths
from models.explicit.sources import cache_sources
from models.generation.moves import move_cameras
from models.loading import start_from
from models.networks.condition import Prompt
from models.presets import model_settings
from models.settings import SamplingSettings
from models.video_diffusion.presets import EXPLICIT_VARIANTS
from tests.models.runs import speck
from tests.models.samples import awaken, noise, seeded

FRAMES, SIZE = 4, 64
TWO_STEPS = SamplingSettings(steps=2, guidance=2.0)
ABOUT_TURN = rigid(np.diag([-1.0, 1.0, -1.0]), np.zeros(3))


@pytest.fixture(scope="module")
def batch():
    """A walk through a room, with two views from between its frames as context."""
    tour = render_tour(0, 2 * FRAMES, SIZE, SIZE, fps=4)
    poses = tour.camera_from_world @ invert(tour.camera_from_world[0])

    def views(numbers):
        return Views(
            Cameras(poses[None, numbers], tour.intrinsics[None, numbers]),
            torch.from_numpy(tour.frames[None, numbers]),
            noise(str(numbers), 1, len(numbers), 4, 8, 8),
            torch.from_numpy(tour.depth[None, numbers]),
        )

    return Batch(views([0, 2, 4, 6]), torch.tensor([2]), views([3, 7]))


def small_model(name="explicit", **changes):
    settings = speck(name)
    unet = replace(settings.unet, widths=(8, 8, 8), dropout=0.0)
    explicit = replace(settings.explicit, **changes)
    sizes = {"frame_count": FRAMES, "frame_size": SIZE, "condition_dropout": 0.0}
    return awaken(build_model(replace(settings, unet=unet, explicit=explicit, **sizes)))


def sampled(model, batch):
    return model.sample_latents(batch, seeded(), TWO_STEPS)


def with_context(batch, **changes):
    return replace(batch, context=replace(batch.context, **changes))


def residuals(model, condition):
    return model.context_encoder(noise("x", 1, FRAMES, 4, 8, 8), torch.tensor([500]), condition)


def condition_of(model, batch):
    return model.condition(batch, [Prompt(None, noise("prompt", 1, 1, 2, 4))])


def test_at_first_it_is_its_base_with_a_copy_of_the_encoder(published, batch):
    base = published("cami2v")
    model = start_from(build_model(model_settings("explicit", "miniature")), base).eval()
    torch.testing.assert_close(sampled(model, batch), sampled(base, batch), rtol=0, atol=0)

    copies = model.context_encoder.state_dict()
    for name, tensor in base.unet.state_dict().items():
        if not name.startswith(("middle.", "decoder.", "head.")):
            assert torch.equal(copies[name], tensor)
            assert copies[name].data_ptr() != tensor.data_ptr()
    learning = {name.split(".")[0] for name, x in model.named_parameters() if x.requires_grad}
    assert learning == {"context_encoder"}


@pytest.mark.parametrize(("name", "count"), [("explicit-plain", 466.354e6), ("explicit", 543.97e6)])
def test_the_full_size_has_as_many_parameters_as_upstream(name, count):
    with torch.device("meta"):
        encoder = build_model(model_settings(name)).context_encoder
    assert sum(map(torch.numel, encoder.parameters())) == pytest.approx(count, rel=1e-4)
    assert len(encoder.leave) == 12


@pytest.mark.parametrize("preset", ["thesis", "tiny"])
def test_each_row_of_the_tables_is_a_model_of_its_own(preset):
    assert len({model_settings(name, preset) for name in EXPLICIT_VARIANTS}) == 7


@pytest.mark.parametrize("name", [name for name in EXPLICIT_VARIANTS if "mvsplat" not in name])
def test_every_variant_learns_throughout_and_reads_the_context(name, batch):
    model = small_model(name)
    model.train_only(model.settings.trained_parts)
    model.checkpoint_gradients()
    loss = model.loss(batch, seeded())
    loss.backward()
    assert all(x.grad.any() for x in model.parameters() if x.requires_grad)
    assert model.loss(with_context(batch, frames=255 - batch.context.frames), seeded()) != loss
    negated = with_context(batch, latents=-batch.context.latents)
    attends = name not in ("explicit-plain", "explicit-no-attention")
    assert (model.loss(negated, seeded()) != loss) == attends


@pytest.mark.parametrize("context_views", [0, 1, 2])
def test_the_autoencoder_is_given_rendering_k_for_frame_k(batch, context_views):
    """Whatever the number of context views, by which upstream's code shifts the renderings."""
    model = small_model(learned_patch=None, joins_renderings=True)
    # In place of the random autoencoder, each cell's colour, which can be compared with the truth.
    model.autoencoder.encode = lambda frames: cell_colours(frames)[:, :, [0, 1, 2, 0]]
    views, cameras = batch.context, batch.context.cameras
    some = [x[:, :context_views] for x in (cameras.camera_from_world, cameras.intrinsics)]
    images = [x[:, :context_views] for x in (views.frames, views.latents, views.depth)]
    context = Views(Cameras(*some), *images) if context_views else None
    condition = condition_of(model, replace(batch, context=context))

    truth, is_seen = cell_colours(batch.video.frames)[0], condition.seen[0, ..., 0] == 1
    for frame in range(FRAMES):
        errors = (condition.rendered[0, frame, :3] - truth)[:, :, is_seen[frame]].abs()
        assert errors.mean(dim=(1, 2)).argmin() == frame
    assert torch.equal(condition.latents[:, 0], batch.video.latents[:, 0])
    assert torch.equal(condition.latents[:, 1:], condition.rendered[:, 1:])


def cell_colours(frames):
    return frames.float().unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).mean((3, 5)).movedim(-1, 2)


@pytest.mark.parametrize("frame", range(FRAMES))
@torch.no_grad()
def test_rendering_k_reaches_frame_k_of_the_skip_connections(batch, frame):
    model = small_model()
    model.context_encoder.encoder[0][1].leave.weight.zero_()  # The stem's mixing of frames.
    condition = condition_of(model, batch)
    changed = condition.rendered.clone()
    changed[:, frame] += 1
    before, after = (
        residuals(model, x)[0] for x in (condition, replace(condition, rendered=changed))
    )
    assert (before != after).flatten(2).any(dim=2)[0].tolist() == [
        k == frame for k in range(FRAMES)
    ]


@pytest.mark.parametrize(("name", "masked_stages"), [("explicit", 4), ("explicit-no-mask", 0)])
@torch.no_grad()
def test_masks_silence_unseen_cells_on_the_two_finest_levels(name, masked_stages, batch):
    model = small_model(name)
    seen = torch.ones(1, FRAMES, 8, 8, 1)
    seen[:, 2, :, 4:] = 0
    added = residuals(model, replace(condition_of(model, batch), seen=seen))
    assert [each.shape[2] for each in added] == [8, 8, 4, 4, 2, 2]
    for stage, each in enumerate(added):
        is_silent = torch.zeros(each.shape[:-1], dtype=torch.bool)
        is_silent[:, 2, :, each.shape[3] // 2 :] = stage < masked_stages
        assert torch.equal(~each.any(dim=-1), is_silent)


def test_later_frames_and_their_depth_never_reach_the_cache(batch):
    model, video = small_model(), batch.video
    frames, depth = video.frames.clone(), video.depth.clone()
    frames[:, 1:], depth[:, 1:] = 0, 1
    blinded = replace(batch, video=replace(video, frames=frames, depth=depth))
    assert model.loss(blinded, seeded()) == model.loss(batch, seeded())
    nearer = replace(batch, video=replace(video, depth=video.depth / 2))
    assert model.loss(nearer, seeded()) != model.loss(batch, seeded())


@pytest.mark.parametrize("cause", ["looks away", "is in the video"])
def test_a_dropped_view_is_as_if_it_were_absent(batch, cause):
    model, views = small_model(), batch.context
    if cause == "looks away":
        poses = views.cameras.camera_from_world.copy()
        poses[0, 1] = ABOUT_TURN @ batch.video.cameras.camera_from_world[0, 1]
        spoiled = with_context(batch, cameras=Cameras(poses, views.cameras.intrinsics))
    else:
        spoiled = with_context(batch, is_in_video=np.array([[False, True]]))
    assert model.views_read(spoiled).tolist() == [[True, True, False]]
    absent = sampled(model, replace(batch, context=views.first()))
    torch.testing.assert_close(sampled(model, spoiled), absent, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(sampled(model, batch), absent, atol=1e-3)


@pytest.mark.parametrize(("move", "is_shown"), [("pan-left", True), ("left", False)])
@pytest.mark.parametrize("kind", ["points", "gaussians"])
def test_a_view_without_depth_is_shown_only_from_its_own_place(batch, kind, move, is_shown):
    path = Cameras(move_cameras(move, 0.5, FRAMES)[None], batch.video.cameras.intrinsics)
    lifted = replace(batch, video=replace(batch.video, cameras=path), context=None)
    flat = replace(lifted, video=replace(lifted.video, depth=0 * batch.video.depth))
    (frames, masks), (true_frames, true_masks) = (
        render_paths(create_cache(kind), cache_sources(x), path, SIZE) for x in (flat, lifted)
    )
    assert masks.any() == is_shown
    if is_shown:
        assert (masks == true_masks).float().mean() > 0.98
        assert (frames - true_frames)[masks].abs().mean() < 0.01


def test_any_number_of_context_views_fits_the_cache(batch):
    context = batch.context
    for _ in range(4):
        context = context.followed_by(batch.context)
    assert condition_of(small_model(), replace(batch, context=context)).seen.mean() > 0.5


@torch.no_grad()
def test_mvsplat_sees_the_same_scene_in_any_unit(batch):
    model = small_model("explicit-mvsplat")

    def rendered(unit):
        cameras = batch.video.cameras
        path = Cameras(scale_world(cameras.camera_from_world, unit), cameras.intrinsics)
        video, median_depth = replace(batch.video, cameras=path), torch.tensor([3.0 * unit])
        return condition_of(model, Batch(video, batch.frame_stride, median_depth=median_depth))

    torch.testing.assert_close(rendered(100).rendered, rendered(1000).rendered, atol=1e-2, rtol=0)


def test_missing_depth_is_an_error_and_not_an_empty_cache(batch):
    with pytest.raises(InputError, match=r"context: has no depth"):
        sampled(small_model(), with_context(batch, depth=None))


def test_it_samples_in_half_precision(batch):
    model = small_model()
    single = sampled(model, batch)
    assert (sampled(model.bfloat16(), batch) - single).std() < 0.05 * single.std()
