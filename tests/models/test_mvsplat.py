"""The fixtures hold what donydchen/mvsplat 175b17a computes from the same weights and views.

Their colours are those of dcharatan/diff-gaussian-rasterization-modified 1250c42.
"""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from clipset.cameras import rigid
from clipset.errors import InputError
from models.cache3d import mvsplat
from models.cache3d.camera import checked_cameras
from models.cache3d.harmonics import colours_from
from models.cache3d.mvsplat.cost_volume import cost_volume
from models.cache3d.mvsplat.layers import GroupNorm
from tests.annotate.seeded import spread_sample
from tests.models.mvsplat_seeds import (
    FIXTURES,
    ONLOOKER,
    comparable,
    seeded_tensors,
    seeded_views,
    write_checkpoint,
)

OUTPUTS = json.loads((FIXTURES / "mvsplat_outputs.json").read_text())


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("mvsplat"))


@pytest.fixture(scope="module")
def network(checkpoint):
    return mvsplat.load(checkpoint.parent)


@pytest.fixture(scope="module")
def official(checkpoint):
    return mvsplat.load(checkpoint, align_masks=False)


def assert_same(first, second):
    torch.testing.assert_close(vars(first), vars(second), rtol=0, atol=0)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_gaussians_and_their_colours_match_the_official_code(official, count):
    views = seeded_views(count)
    found = comparable(official.predict(*views, official_harmonics=True), views[1])
    found["colours"] = colours_from(official.predict(*views), ONLOOKER)
    assert found.keys() == OUTPUTS[str(count)].keys()
    for name, expected in OUTPUTS[str(count)].items():
        tolerance = 1e-4 * np.abs(expected).max()
        assert spread_sample(found[name].numpy()) == pytest.approx(expected, abs=tolerance), name


def test_the_scene_does_not_depend_on_the_worlds_frame(network):
    frames, poses, intrinsics = seeded_views(2)
    rotation = Rotation.random(rng=0).as_matrix()
    old_from_new = torch.from_numpy(rigid(rotation, np.array([1.0, -2, 0.5])))
    old, new = (network.predict(frames, each, intrinsics) for each in (poses, poses @ old_from_new))
    turn, shift = old_from_new[:3, :3].float(), old_from_new[:3, 3].float()
    assert (
        (new.means @ turn.T + shift - old.means).norm(dim=1) / old.means.norm(dim=1)
    ).max() < 2e-3
    error = (turn @ new.covariances @ turn.T - old.covariances).norm(dim=(1, 2))
    assert (error / old.covariances.norm(dim=(1, 2))).max() < 4e-3
    colours = colours_from(new, (ONLOOKER - shift) @ turn)
    torch.testing.assert_close(colours, colours_from(old, ONLOOKER), rtol=0, atol=2e-4)


def test_the_sweep_finds_a_plane_through_lenses_that_differ():
    texture = torch.randn(128, 16, 32, generator=torch.Generator().manual_seed(0))
    poses = rigid(np.eye(3), np.array([[0, 0, 0], [-0.5, 0, 0]]))
    lenses = np.array([[[1, 0, centre], [0, 1, 0.5], [0, 0, 1]] for centre in (0.5, 0.375)])
    # At a depth of 2 the step shifts the image by 4 pixels, and the second lens by 2 more.
    features = torch.stack([texture[..., :16], texture[..., 6:22]])
    planes = torch.linspace(0.125, 1, 8)
    best = planes[cost_volume(features, checked_cameras(poses, lenses, 16, 16), planes).argmax(1)]
    assert (best[0, :, 6:] == 0.5).all() and (best[1, :, :10] == 0.5).all()


@torch.no_grad()
def test_a_second_copy_of_the_other_view_changes_nothing(network, official):
    features = torch.randn(2, 128, 8, 12, generator=torch.Generator().manual_seed(0))
    transformer = deepcopy(network.transformer)
    # Up to the first shifted block, and without letting the copies read each other before it.
    del transformer.layers[2:]
    transformer.layers[0].cross_attn_ffn.norm2.weight.zero_()
    pair = transformer(features, False)[0]
    ours, built, theirs = (
        (transformer(features[[0, 1, 1]], each.align_masks)[0] - pair).abs().max()
        for each in (network, mvsplat.MVSplat(), official)
    )
    assert max(ours, built) < 1e-4 < 0.1 < theirs


def test_two_views_give_what_the_official_masks_give(network, official):
    views = seeded_views(2, 16, 16)
    assert_same(network.predict(*views), official.predict(*views))


def test_large_maps_far_from_zero_are_normalised_accurately():
    maps = (torch.randn(1, 128, 128, 16) + 30).permute(0, 3, 1, 2)
    exact = torch.nn.functional.group_norm(maps.double(), 4)
    assert (GroupNorm(4, 16)(maps) - exact).abs().max() < 2e-5


def test_repeated_views_count_once_and_a_lone_view_gives_its_own_pixels(network):
    views = seeded_views(2, 16, 16)
    padded = network.predict(*(each[[0, 1, 0]] for each in views))
    assert_same(padded, network.predict(*views))
    alone = network.predict(*(each[:1] for each in views))
    assert len(alone) == 16 * 16 and all(each.isfinite().all() for each in vars(alone).values())


@pytest.mark.parametrize(("size", "used"), [((37, 50), (32, 48)), ((5, 70), (16, 64))])
def test_frames_of_any_size_keep_their_field_of_view(network, size, used):
    frames, poses, intrinsics = seeded_views(2, *size)
    means = network.predict(frames, poses, intrinsics).means.view(2, *used, 3)[0]
    points = (means / means[..., 2:]) @ intrinsics[0].float().T
    assert (points[..., 0] * used[1] - torch.arange(used[1]) - 0.5).abs().max() < 0.5
    assert (points[..., 1].T * used[0] - torch.arange(used[0]) - 0.5).abs().max() < 0.5


def test_it_computes_in_32_bits_whatever_holds_it(network):
    views, holder = seeded_views(2, 16, 16), torch.nn.Sequential(deepcopy(network))
    holder.to("cpu", torch.float16)
    with torch.autocast("cpu"):
        found = holder[0].predict(*views)
    assert_same(found, network.predict(*views))
    assert all(each.is_meta for each in holder.to("meta", torch.float16).parameters())


def test_bad_views_are_refused(network):
    frames, poses, intrinsics = seeded_views(2)
    for fault, views in {
        "at least one view": (frames[:0], poses[:0], intrinsics[:0]),
        "uint8": (frames / 255, poses, intrinsics),
        "divided by width": (frames, poses, intrinsics * 256),
    }.items():
        with pytest.raises(InputError, match=fault):
            network.predict(*views)


def test_missing_or_wrong_weights_are_refused(tmp_path):
    for absent in (None, tmp_path, tmp_path / "other.ckpt"):
        with pytest.raises(InputError, match=r"Get re10k\.ckpt from .*donydchen/mvsplat"):
            mvsplat.load(absent)
    path = tmp_path / "re10k.ckpt"
    torch.save({"state_dict": {"encoder.extra": torch.ones(1)}}, path)
    with pytest.raises(InputError, match=r"re10k\.ckpt: .*missing \(encoder\..*1 unexpected"):
        mvsplat.load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"re10k\.ckpt: damaged"):
        mvsplat.load(path)


def test_objects_pickled_beside_the_weights_are_passed_over_and_never_run(network, tmp_path):
    class Callback:
        def __reduce__(self):
            return shutil.copyfile, (__file__, str(tmp_path / "ran"))

    optimiser = torch.optim.Adam([torch.ones(1, requires_grad=True)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=10)
    # In older versions of torch, this schedule's state held one of its own methods.
    extras = {"lr_schedulers": [{"anneal_func": schedule.get_lr}], "callbacks": Callback()}
    torch.save({"state_dict": seeded_tensors(), **extras}, tmp_path / "re10k.ckpt")
    torch.testing.assert_close(mvsplat.load(tmp_path).state_dict(), network.state_dict())
    assert not (tmp_path / "ran").exists()
    torch.load(tmp_path / "re10k.ckpt", weights_only=False)  # The trap does work.
    assert (tmp_path / "ran").exists()
