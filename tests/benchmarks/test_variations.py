"""The variations' truth holds, and what is wrong is called wrong."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate import stages
from annotate.geometry.interface import GeometryError
from benchmarks import verdicts
from benchmarks.in_process import judge_video
from benchmarks.variations.cases import CASES, Case
from clipset.cameras import depth_to_world, invert, project, rigid, scale_world, transform_points
from clipset.room import render_tour


def test_there_are_300_cases_and_no_room_is_in_two(tmp_path):
    assert len({case.name for case in CASES}) == 300
    assert sum(case.part == "held_out" for case in CASES) == 120
    seeds = [scene.seed for case in CASES if hasattr(scene := case.scene(tmp_path), "seed")]
    assert len(set(seeds)) == len(seeds) > 100


@pytest.mark.parametrize("kind", ["crop", "zoom"])
def test_the_true_cameras_and_depth_carry_one_frame_onto_another(tmp_path, kind):
    footage = Case(kind, 1).footage(tmp_path)
    cameras, intrinsics = footage.camera_from_world, footage.intrinsics
    points = depth_to_world(footage.depth[0], intrinsics[0], cameras[0]).reshape(-1, 3)
    seen = project(transform_points(cameras[6], points), intrinsics[6])
    is_inside = ((seen > 0.02) & (seen < 0.98)).all(axis=1)

    def mismatch(shift):
        x, y = (seen[is_inside] * footage.size + shift).astype(int).T
        colours = footage.frames[0].reshape(-1, 3)[is_inside].astype(int)
        return np.abs(footage.frames[6][y, x] - colours).mean()

    assert mismatch(0) < min(map(mismatch, [(1, 0), (-1, 0), (0, 1), (0, -1)]))


def test_a_small_room_is_stored_right(tmp_path):
    Case("size", 1).footage(tmp_path).save(video := tmp_path / "clips/a/a.mp4")
    outcome = judge_video(video)
    assert (outcome.verdict, outcome.stored, outcome.clips) == ("right", 1, 1)
    assert outcome.errors["depth"] < 0.05


def test_cameras_that_turn_stray_or_reverse_are_wrong():
    steps = np.linspace(0, 1, 10)[:, None]
    true = invert(rigid(np.eye(3), steps * (0, 0, 2)))
    turning = Rotation.from_euler("z", 20 * steps, degrees=True).as_matrix()
    assert not verdicts.is_wrong(verdicts.camera_errors(scale_world(true, 3), true))
    for rotation, centres in (
        (turning, steps * (0, 0, 2)),
        (np.eye(3), steps**3 * (0, 0, 2)),
        (np.eye(3), steps * (0, 0, -2)),
    ):
        assert verdicts.is_wrong(verdicts.camera_errors(invert(rigid(rotation, centres)), true))


def test_depth_is_judged_at_its_best_scale_and_is_false_on_what_is_pasted():
    true, is_pasted = np.full(100, 2.0), np.arange(100) < 10
    stored = np.concatenate([np.full(70, 6.0), np.full(10, 9.0), np.zeros(20)])
    errors = verdicts.depth_errors(stored, true, is_pasted)
    assert errors == pytest.approx({"depth": 0, "depth_off": 20 / 80, "covered": 0.8})


def test_a_blurred_walk_is_not_stored_as_a_pan(tmp_path):
    video = tmp_path / "clips/walk/walk.mp4"
    Case("blur", 3).footage(tmp_path).save(video)
    outcome = judge_video(video, depth="none")
    assert "no_parallax" not in outcome.notes
    assert outcome.verdict != "wrong"


@pytest.mark.parametrize(
    ("kind", "number", "depth"),
    [
        pytest.param("movers", 3, "estimate", id="a crate glides along the path"),
        pytest.param("movers", 108, "none", id="a followed figure fills the middle"),
        pytest.param("movers", 118, "none", id="a followed figure bends the path a little"),
        pytest.param("movers", 7, "none", id="limbs outnumber the near scene"),
        pytest.param("zoom", 131, "none", id="zooming out on the way forward"),
        pytest.param("zoom", 206, "none", id="a zoom cancels the way forward"),
    ],
)
def test_what_mimics_another_scene_or_path_is_stored_right(tmp_path, kind, number, depth):
    video = tmp_path / "clips/walk/walk.mp4"
    Case(kind, number).footage(tmp_path).save(video)
    assert judge_video(video, depth=depth).verdict == "right"


def test_a_figure_that_has_most_of_the_tracks_is_not_taken_for_the_scene(tmp_path, shared_data):
    video = tmp_path / "clips/figure/figure.mp4"
    Case("pasted", 204).footage(shared_data).save(video)
    assert judge_video(video, depth="none").verdict != "wrong"


def test_an_orbit_in_wide_steps_gets_depth(tmp_path, shared_data):
    video = tmp_path / "clips/fox/fox.mp4"
    Case("plain", 12).footage(shared_data).save(video)
    assert judge_video(video).verdict == "right"


def test_a_rejection_gives_the_reason_of_the_first_try(tmp_path, monkeypatch):
    def estimate(solver, plan, chunk, tracks, attempt):
        raise GeometryError(f"try {attempt} failed")

    monkeypatch.setattr(stages, "estimate", estimate)
    video = tmp_path / "clips/walk/walk.mp4"
    render_tour(0, 4, 48, 64).save(video.parent, "walk")
    assert judge_video(video).notes == ["rejected: try 0 failed"]
