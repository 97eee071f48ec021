import numpy as np
import pytest

from clipset.room import render_tour

SHOT = (4, 3, 54, 96)


@pytest.mark.parametrize("kind", ["walker", "crate", "companion"])
def test_a_mover_changes_just_the_pixels_of_its_mask(kind):
    empty, tour = render_tour(*SHOT, fps=3), render_tour(*SHOT, fps=3, movers=[kind])
    assert empty.moving is None
    np.testing.assert_array_equal(tour.camera_from_world, empty.camera_from_world)
    np.testing.assert_array_equal(tour.depth < empty.depth, tour.moving)
    np.testing.assert_array_equal(tour.depth[~tour.moving], empty.depth[~tour.moving])
    assert (tour.frames != empty.frames).any(axis=-1)[tour.moving].mean() > 0.99
    assert all(0.01 < mask.mean() < 0.6 for mask in tour.moving)


def test_a_walker_moves_before_a_still_camera():
    first, _, last = render_tour(*SHOT, path="still", fps=3, movers=["walker"]).moving
    assert (first & last).sum() < 0.5 * first.sum()


def test_an_unknown_mover_is_refused():
    with pytest.raises(ValueError, match="dog"):
        render_tour(*SHOT, movers=["dog"])
