from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given

from clipset.cameras import centres, pinhole, pixel_centres, relative_to_first, rigid
from clipset.room import render_tour
from eval.field import volume
from eval.field.fitting import fit_and_render
from eval.field.matching import find_bounds
from eval.field.network import HashGridField
from eval.field.rays import cast_rays, contract, in_path_units, length, points_on, project
from eval.field.views import PosedFrames
from tests.eval.paths import in_another_world, random_path, seeds, tripod

CPU = torch.device("cpu")


def blank_views(camera_from_world):
    count = len(camera_from_world)
    intrinsics = pinhole(np.linspace(0.7, 1.1, count), 1.3, 0.45, 0.55)
    return PosedFrames(np.zeros((count, 4, 6, 3), np.uint8), camera_from_world, intrinsics)


def filmed(path, count=8, side=24):
    tour = render_tour(5, count, side, side, path=path, fps=4)
    return PosedFrames(tour.frames, tour.camera_from_world, tour.intrinsics), tour.depth


@given(seeds)
def test_rays_do_not_depend_on_the_world_or_its_scale(seed):
    path = random_path(seed)
    ours, theirs = (
        in_path_units(blank_views(each)) for each in (path, in_another_world(path, seed))
    )
    np.testing.assert_allclose(cast_rays(ours, CPU), cast_rays(theirs, CPU), atol=1e-5)
    assert not centres(
        in_path_units(blank_views(in_another_world(tripod(), seed))).camera_from_world
    ).any()


def test_a_short_path_in_map_coordinates_is_no_tripod():
    positions = np.outer(np.arange(4), [0.1, 0.02, 0])
    near, far = (blank_views(rigid(np.eye(3), positions + shift)) for shift in (0, 5e6))
    np.testing.assert_allclose(
        cast_rays(in_path_units(far), CPU), cast_rays(in_path_units(near), CPU), atol=1e-5
    )
    assert far.shares_camera_with(far[[1]]).tolist() == [False, True, False, False]


@given(seeds)
def test_a_point_projects_to_its_pixel_and_contracts_into_the_unit_ball(seed):
    views = in_path_units(blank_views(random_path(seed)))
    inverse_depth = torch.tensor([0, 0.1, 5])[:, None, None]
    points = points_on(cast_rays(views, CPU)[:, 3], inverse_depth)
    image_points, found, is_seen = project(points, views, 3)
    assert is_seen.all() and (length(contract(points)) <= 1 + 1e-6).all()
    assert np.abs(image_points.movedim(0, -1).numpy() - pixel_centres(4, 6)).max() < 1e-4
    assert (found - inverse_depth).abs().max() < 1e-3


@given(seeds)
def test_the_field_is_continuous_across_cells(seed):
    random = torch.Generator().manual_seed(seed)
    network = HashGridField([3, 7], 256, 1.0, random).requires_grad_(False)
    network.grids.normal_(generator=random)
    start, end = torch.rand(2, 3, 1, generator=random) * 2 - 1
    colours, _ = network(torch.lerp(start, end, torch.linspace(0, 1, 4000)))
    assert colours.diff().abs().max() < 0.1 * (colours.max() - colours.min())


def test_samples_gather_where_the_weight_is():
    weights = torch.tensor([[0, 0.5], [1, 0], [0, 0.5]])
    edges = volume.resample(torch.tensor([3.0, 2, 1, 0]), weights, 3)
    expected = [[1.99, 1.663, 1.337, 1.01], [2.98, 2.327, 0.673, 0.02]]
    np.testing.assert_allclose(edges.T, expected, atol=1e-3)


@pytest.mark.parametrize("path", ["tour", "straight"])
def test_the_bounds_hold_the_room(path):
    views, depth = filmed(path, side=48)
    positions = centres(views.camera_from_world)
    inverse_depth = np.linalg.norm(positions - positions.mean(axis=0), axis=1).max() / depth
    bounds = find_bounds(in_path_units(views), CPU)
    assert bounds.typical == pytest.approx(np.median(inverse_depth), rel=0.35)
    assert np.quantile(inverse_depth, 0.95) < bounds.nearest < 2 * inverse_depth.max()


@pytest.mark.parametrize("path", ["straight", "pan", "still"])
def test_each_kind_of_path_is_rendered(path):
    views, _ = filmed(path, count=5)
    # As `c2v generate` gives them: a tripod then moves by its rounding errors alone.
    cameras = relative_to_first(views.camera_from_world.astype(np.float32))
    views = replace(views, camera_from_world=cameras)
    _, renders = fit_and_render(views[[0]], views[[0, 1, 2, 4]], views[[3]], 0, CPU)
    assert np.abs(renders - views.frames[3].astype(int)).mean() < 0.25 * views.frames[3].std()


def test_renders_depend_on_the_seed_and_not_on_the_frames_left_out():
    views, _ = filmed("tour", count=4, side=16)
    hidden = views[[2]]
    first, blind, reseeded = (
        fit_and_render(views[[0]], views[[0, 1, 3]], left_out, seed, CPU)[1]
        for left_out, seed in (
            (hidden, 0),
            (replace(hidden, frames=~hidden.frames), 0),
            (hidden, 1),
        )
    )
    assert np.array_equal(first, blind) and not np.array_equal(first, reseeded)
