import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate.geometry.depth_checks import check_depth, depth_flags, depth_scores
from annotate.geometry.interface import GeometryError
from clipset.cameras import pinhole, pixel_centres, rigid, unproject
from clipset.room import render_tour


@pytest.fixture(scope="module")
def tour():
    return render_tour(1, 20, 72, 96, fps=4)


def scores_of(tour, depth, confidence=None):
    confidence = np.sqrt(depth) if confidence is None else confidence
    count = len(depth)
    return depth_scores(depth, confidence, tour.camera_from_world[:count], tour.intrinsics[:count])


@pytest.mark.parametrize("count", [1, 2, 20])
def test_true_depth_passes(tour, count):
    scores = scores_of(tour, tour.depth[:count])
    check_depth(scores)
    assert scores["depth_coverage"] == 1
    assert scores["depth_disagreement"] < 0.01
    assert depth_flags(scores) == ()


@pytest.mark.parametrize("frames", [0, 9, 19, slice(10, None)])
@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_jump_in_scale_is_rejected(tour, frames, factor):
    depth = tour.depth.copy()
    depth[frames] *= factor
    with pytest.raises(GeometryError, match="jumps"):
        check_depth(scores_of(tour, depth))


def test_something_passing_close_by_is_no_jump(tour):
    depth = tour.depth.copy()
    depth[9, :, :60] = 0.4
    assert scores_of(tour, depth)["depth_jumps"] == 0


def test_depth_that_does_not_fit_the_cameras_is_rejected():
    tour = render_tour(1, 20, 72, 96, path="straight", fps=4)
    with pytest.raises(GeometryError, match="disagrees"):
        check_depth(scores_of(tour, 3 * tour.depth))


def test_no_depth_is_scored_and_rejected(tour):
    scores = scores_of(tour, np.zeros_like(tour.depth))
    assert set(scores.values()) == {0}
    with pytest.raises(GeometryError, match="0% of the pixels"):
        check_depth(scores)


def test_flat_confidence_is_flagged_and_large_confidence_is_not(tour):
    assert depth_flags(scores_of(tour, tour.depth, np.ones_like(tour.depth))) == (
        "flat_confidence",
    )
    assert depth_flags(scores_of(tour, tour.depth, 261 / tour.depth)) == ()


def test_views_from_opposite_sides_of_a_thing_do_not_disagree():
    """Cameras circle a ball, each seeing what the one ten frames on has hidden behind it."""
    turns = Rotation.from_euler("y", 12 * np.arange(40)[:, None], degrees=True).as_matrix()
    camera_from_world, intrinsics = rigid(turns, np.array([0, 0, 3.0])), pinhole(np.full(40, 2), 2)
    rays = unproject(pixel_centres(48, 48), np.ones((48, 48)), intrinsics[0])
    length = np.square(rays).sum(axis=-1)
    discriminant = 9 - (9 - 0.7**2) * length
    ball = ((discriminant > 0) * (3 - np.sqrt(np.abs(discriminant))) / length).astype(np.float32)
    depth = np.tile(ball, (40, 1, 1))
    assert depth_scores(depth, depth, camera_from_world, intrinsics)["depth_disagreement"] < 0.02
