import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from clipset.cameras import invert, pinhole, pixel_centres, project, transform_points, unproject
from models.batch import Cameras
from models.networks.epipolar.attention import EpipolarAttention
from models.networks.epipolar.lines import epipolar_lines, within_reach
from models.networks.epipolar.pattern import (
    SparsePattern,
    dense_mask,
    epipolar_pattern,
    sparse_pattern,
)
from models.networks.rays import plucker_rays
from tests.models.samples import random_cameras

CPU = torch.device("cpu")
REGISTERS = 2
seeds = st.integers(0, 10_000)


def path(kind, seed=0, videos=1, views=4):
    cameras = random_cameras(seed, videos, views)
    poses = cameras.camera_from_world.copy()
    if kind in ("pan", "still"):
        poses[..., :3, 3] = 0
    if kind in ("forward", "still"):
        poses[..., :3, :3] = np.eye(3)
    if kind == "forward":
        poses[..., :2, 3] = 0
    focal = np.random.RandomState(seed).uniform(0.6, 1.2, cameras.shape)
    return Cameras(poses, pinhole(focal, focal))


@given(seeds, st.sampled_from(["free", "pan", "forward", "still"]), st.floats(2, 50))
def test_a_cell_sees_the_cell_that_shows_the_same_point(seed, kind, depth):
    size, frame_size, cameras = 8, 64, path(kind, seed, views=2)
    poses, intrinsics = cameras.camera_from_world[0], cameras.intrinsics[0]
    shift = 0.5 / frame_size
    points = unproject(
        pixel_centres(size, size).reshape(-1, 2) - shift, np.array(depth), intrinsics[0]
    )
    seen = project(transform_points(poses[1] @ invert(poses[0]), points), intrinsics[1]) + shift
    cells = np.floor(seen * size).astype(int)
    inside = ((cells >= 0) & (cells < size)).all(axis=1)
    mask = within_reach(epipolar_lines(cameras, cameras, size, frame_size, CPU), size)[0]
    assert mask[np.flatnonzero(inside), size**2 + cells[inside] @ [1, size]].all()
    assert mask.diagonal().all()
    assert mask.float().mean() < 0.25


@given(seeds)
def test_rays_and_lines_do_not_depend_on_the_world_frame(seed):
    cameras = path("free", seed)
    world = random_cameras(seed + 1, 1, 1).camera_from_world
    moved = Cameras(cameras.camera_from_world @ world, cameras.intrinsics)
    torch.testing.assert_close(plucker_rays(moved, 4, CPU), plucker_rays(cameras, 4, CPU))
    torch.testing.assert_close(*(epipolar_lines(x, x, 4, 32, CPU) for x in (moved, cameras)))


@pytest.mark.parametrize(
    ("kind", "size", "key_views"),
    [("free", 8, 4), ("pan", 8, 4), ("forward", 8, 4), ("still", 8, 4), ("free", 7, 2)],
)
def test_tiles_give_the_dense_result_and_gradients(kind, size, key_views, monkeypatch):
    monkeypatch.setattr(
        "models.networks.epipolar.pattern.CPU_GROUP_PAIRS", 2**14
    )  # So that groups split.
    videos, branches = 2, 2
    queries = path(kind, videos=videos)
    keys = queries if key_views == 4 else path(kind, 1, videos, key_views)
    lines = epipolar_lines(queries, keys, size, 8 * size, CPU)
    layer = EpipolarAttention(16, 2, 8, REGISTERS).double()
    tokens, source = (
        (5 * torch.randn(branches * videos, views * size**2, 16).double()).requires_grad_()
        for views in (4, key_views)
    )
    results = []
    for build in (sparse_pattern, dense_mask):
        output = layer(tokens, source, build(lines, size, REGISTERS))
        inputs = [tokens, source, *layer.parameters()]
        results.append([output, *torch.autograd.grad(output.sin().sum(), inputs)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_tiles_work_in_mixed_precision(dtype):
    cameras, layer = path("free"), EpipolarAttention(16, 2, 8, REGISTERS)
    tokens = torch.randn(1, 256, 16, requires_grad=True)
    results = []
    for enabled in (False, True):
        with torch.autocast("cpu", dtype, enabled):
            pattern = sparse_pattern(epipolar_lines(cameras, cameras, 8, 64, CPU), 8, REGISTERS)
            output = layer(tokens, pattern=pattern).float()
        results.append([output, *torch.autograd.grad(output.sum(), tokens)])
    torch.testing.assert_close(*results, rtol=0.03, atol=0.03)


def test_a_view_that_no_line_crosses_is_left_out():
    lines = torch.tensor([1.0, 0, 100]).expand(1, 64, 1, 3)
    layer, tokens = EpipolarAttention(16, 2, 8, REGISTERS), torch.randn(1, 64, 16)
    output = layer(tokens, pattern=sparse_pattern(lines, 8, REGISTERS))
    torch.testing.assert_close(output, layer(tokens, tokens[:, :0]))


def test_at_full_size_a_small_share_of_the_pairs_is_scored():
    cameras = path("free", views=16)
    lines = epipolar_lines(cameras, cameras, 32, 256, CPU)[:, :, :2]
    pattern = epipolar_pattern(lines, 32, REGISTERS)
    assert isinstance(pattern, SparsePattern)
    assert sum(tiles.visible.numel() for tiles in pattern.groups) < 0.15 * 16384 * 2048
