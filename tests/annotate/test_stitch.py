from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from annotate.geometry.interface import Geometry, GeometryError
from annotate.geometry.scale import arc_length_ratio
from annotate.geometry.solve import solve_clip
from annotate.planning.chunking import split_into_chunks
from clipset.cameras import centres, relative_to_first, scale_world
from clipset.room import render_tour
from clipset.sim3 import Sim3
from tests.annotate.footage import trajectory, worst_rotation

seeds = st.integers(0, 2**32 - 1)


@cache
def tour_along(path):
    return render_tour(0, 30, 27, 48, path=path, fps=10)


def in_worlds_of_their_own(tour, chunks, rng):
    """Each chunk under a random Sim(3), with a fifth of its depth wrong and some missing."""
    for chunk in chunks:
        move = Sim3(rng.uniform(0.2, 5), Rotation.random(rng=rng).as_matrix(), rng.normal(0, 9, 3))
        depth = tour.depth[chunk] * np.float32(move.scale)
        depth *= rng.choice(np.float32([1, 0, 0.3, 4]), depth.shape, p=[0.7, 0.1, 0.05, 0.15])
        cameras = move.move_cameras(tour.camera_from_world[chunk])
        yield Geometry(cameras, tour.intrinsics[chunk], depth, np.sign(depth))


@given(seeds, st.sampled_from(["tour", "straight"]), st.integers(8, 31))
@settings(max_examples=15)
def test_stitching_and_scaling_recover_poses_and_depth(seed, path, chunk_frames):
    tour, chunks = tour_along(path), split_into_chunks(30, chunk_frames, 4)
    geometries = list(in_worlds_of_their_own(tour, chunks, np.random.default_rng(seed)))
    solution = solve_clip(chunks, geometries, None, trajectory(tour))
    assert solution.scale_source == "reference"
    expected = relative_to_first(tour.camera_from_world)
    np.testing.assert_allclose(solution.camera_from_world, expected, atol=1e-5)
    for index, chunk in enumerate(chunks):
        depth = geometries[index].depth * solution.for_chunk(index).depth_scale
        assert np.median(depth / tour.depth[chunk]) == pytest.approx(1, rel=1e-5)


def test_confident_depth_sets_the_scale():
    tour, chunks = tour_along("tour"), split_into_chunks(30, 20, 4)
    is_sure = np.broadcast_to(np.arange(48) < 20, tour.depth.shape)
    confidence = np.where(is_sure, 9, 1 + np.arange(48) / 99)
    wrong = np.where(is_sure, tour.depth, 2 * tour.depth)
    geometries = [
        Geometry(
            tour.camera_from_world[chunk], tour.intrinsics[chunk], depth[chunk], confidence[chunk]
        )
        for chunk, depth in zip(chunks, (tour.depth, wrong), strict=True)
    ]
    assert solve_clip(chunks, geometries, None, None).for_chunk(1).depth_scale == pytest.approx(1)


@given(seeds)
@settings(max_examples=5)
def test_chunks_without_parallax_are_stitched_by_rotation(seed):
    tour, chunks = tour_along("pan"), split_into_chunks(30, 12, 4)
    geometries = [
        replace(
            geometry,
            camera_from_world=scale_world(geometry.camera_from_world, 0),
            depth=0 * geometry.depth,
            has_parallax=False,
        )
        for geometry in in_worlds_of_their_own(tour, chunks, np.random.default_rng(seed))
    ]
    solution = solve_clip(chunks, geometries, None, trajectory(tour))
    assert worst_rotation(solution.camera_from_world, tour.camera_from_world) < 1e-6
    assert not centres(solution.camera_from_world).any()
    assert (solution.scale_source, solution.flags) == ("none", ("no_parallax",))


def test_chunks_that_share_no_depth_are_refused():
    tour, chunks = tour_along("tour"), split_into_chunks(30, 20, 4)
    first, second = in_worlds_of_their_own(tour, chunks, np.random.default_rng(0))
    with pytest.raises(GeometryError, match="share only 0 points"):
        solve_clip(chunks, [first, replace(second, depth=0 * second.depth)], None, None)


@given(seeds, st.floats(0.01, 100), st.booleans())
def test_jitter_does_not_bias_the_scale(seed, scale, is_reference_shaky):
    rng, time = np.random.default_rng(seed), np.linspace(0, 3, 300)
    path = np.c_[np.cos(time), np.sin(time), 0.2 * time]
    # As large as a step, which would more than double the plain arc length.
    shaky = path + rng.normal(0, 0.01, path.shape)
    estimate, reference = (path, shaky) if is_reference_shaky else (shaky, path)
    assert arc_length_ratio(estimate / scale, reference) == pytest.approx(scale, rel=0.005)


@given(seeds, st.sampled_from([0, 1e-9, 1e-3]))
def test_a_camera_at_rest_gives_no_scale(seed, jitter):
    rng = np.random.default_rng(seed)
    resting, moving = rng.normal(5, jitter, (50, 3)), np.linspace((0, 0, 0), (1, 2, 0), 50)
    assert arc_length_ratio(moving, resting) is None
    assert arc_length_ratio(resting, moving) is None
