"""The formulas: pose, path and depth errors, and their summaries."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from clipset.cameras import invert, rotation_angle
from clipset.formats.pose_file import read_pose_file
from eval.camera.path_errors import motionless, path_errors
from eval.depth_errors import depth_errors
from eval.pose_errors import ate_rmse, pair_accuracy, pair_errors, pose_auc, pose_scores
from eval.statistics import summarise
from tests.eval.paths import cameras_at, in_another_world, random_path, seeds, tripod

LINE = np.outer(np.arange(12), [0, 0, 1.0])


@given(seeds)
def test_the_same_path_moved_turned_and_rescaled_is_perfect(seed):
    for path in (random_path(seed), cameras_at(LINE), tripod()):
        moved = in_another_world(path, seed)
        assert max(path_errors(moved, path).values()) < 1e-9
        scores = pose_scores(moved, path, "sim3")
        assert scores.pop("ate_rmse") < 1e-9
        assert set(scores.values()) == {100}


@given(seeds)
def test_pair_errors_are_those_of_the_relative_poses(seed):
    estimate, reference = random_path(seed, 5), random_path(seed + 1, 5)
    expected = []
    for earlier, later in sorted(combinations(range(5), 2), key=lambda pair: pair[1]):
        ours, theirs = (path[later] @ invert(path[earlier]) for path in (estimate, reference))
        first, second = ours[:3, 3], theirs[:3, 3]
        direction = np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)
        expected.append([rotation_angle(theirs[:3, :3].T @ ours[:3, :3]), direction])
    found = np.hstack([np.array(errors) for errors in pair_errors(estimate, reference)])
    assert pytest.approx(np.degrees(expected), abs=1e-5) == found.T


@pytest.mark.parametrize("pairs_at_once", [1, 30, 55])
def test_pair_errors_do_not_depend_on_how_many_are_taken_at_once(monkeypatch, pairs_at_once):
    paths = random_path(0, 11), random_path(1, 11)
    for path in paths:
        path[7] = path[2]  # A pair that stands still in both.
    (whole,) = pair_errors(*paths)
    monkeypatch.setattr("eval.pose_errors.PAIRS_AT_ONCE", pairs_at_once)
    parts = [np.array(errors) for errors in pair_errors(*paths)]
    assert len(parts) > 1
    assert np.hstack(parts) == pytest.approx(np.array(whole), abs=1e-5)


def test_a_reversed_path_fails_rta_but_not_auc_which_ignores_the_sign():
    scores = pose_scores(cameras_at(-LINE), cameras_at(LINE))
    assert (scores["rra_5"], scores["rta_30"], scores["auc_30"]) == (100, 0, 100)


def test_auc_counts_the_whole_degrees_above_the_error():
    angle = np.radians(9.5)
    slanted = np.outer(np.arange(12), [np.sin(angle), 0, np.cos(angle)])
    assert pose_auc(cameras_at(slanted), cameras_at(LINE)) == pytest.approx(100 * 21 / 30)


def test_motion_that_only_one_path_has_is_a_miss():
    still, moving = motionless(12), cameras_at(LINE)
    assert pair_accuracy(still, moving)["rta_30"] == pair_accuracy(moving, still)["rta_30"] == 0
    assert ate_rmse(still, moving, "sim3") == pytest.approx(np.std(np.arange(12)))


def test_tiny_steps_far_from_the_origin_keep_their_direction():
    assert pair_accuracy(cameras_at(1e-4 * LINE + 50), cameras_at(LINE))["rta_5"] == 100


def test_rigid_alignment_leaves_a_wrong_scale_in_the_error():
    assert ate_rmse(cameras_at(2 * LINE), cameras_at(LINE)) == pytest.approx(np.std(np.arange(12)))


def test_all_pairs_take_linear_memory():
    estimate, reference = random_path(0, 1000), random_path(1, 1000)
    tracemalloc.start()
    pair_accuracy(estimate, reference)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000**2  # An eighth of one number for each pair.


def test_path_errors_match_cami2v(shared_data):
    first, second = (
        read_pose_file(shared_data / "poses" / f"{name}.txt").camera_from_world
        for name in ("0bf152ef84195293", "0c11dbe781b1c11c")
    )
    assert list(path_errors(first, second).values()) == pytest.approx(
        [10.380395, 1.551148, 14.399181], rel=1e-6
    )


def test_a_tripod_stays_one_after_rounding_in_its_file():
    turn = 0.05 * np.arange(12).sum()
    errors = path_errors(motionless(12), tripod().astype(np.float32).astype(float))
    assert errors["trans_err"] == 0
    assert errors["rot_err"] == pytest.approx(turn)


def test_depth_errors_leave_out_holes_and_resize_without_blending():
    sensor = np.array([[2.0, 2, 4, 4], [2, 0, 4, 4], [1, 1, 1, 1], [1, 1, 1, np.nan]])
    estimate = np.array([[2.2, 6.0], [0, 1.1]])
    assert depth_errors(estimate, sensor) == pytest.approx(
        {"coverage": 10 / 14, "median_relative_error": 0.1, "within_1_25": 0.6}, rel=1e-5
    )
    assert depth_errors(7 * estimate, sensor, align_scale=True)["median_relative_error"] < 1e-6
    assert depth_errors(0 * estimate, sensor) == {"coverage": 0}


def test_summaries_skip_missing_values_and_give_students_interval():
    values = [1.0, 2.0, 6.0]
    summary = summarise([{"a": value, "b": None} for value in values] + [{"b": 4.0}], "abc")
    assert (summary["a"], summary["a_median"]) == (3, 2)
    assert summary["a_interval"] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert (summary["b"], summary["b_interval"], summary["c"]) == (4, None, None)
