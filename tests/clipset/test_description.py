import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, pinhole, rigid, scale_world
from clipset.curation.description import describe
from clipset.curation.frames import MEASURES, measure_frames
from clipset.formats.pose_file import read_pose_file
from clipset.video import iter_frames

COUNT, DEPTH = 61, 3.0
PHASE = np.linspace(0, 1, COUNT)[:, None]


def walk(shift=(0, 0, 0), degrees=(0, 0, 0), phase=PHASE):
    turns = Rotation.from_rotvec(phase * degrees, degrees=True).as_matrix()
    return invert(rigid(turns, phase * shift))


def orbit(degrees, radius):
    cameras = walk(degrees=(0, degrees, 0))
    cameras[:, 2, 3] = radius
    return cameras


def look(cameras, depth=DEPTH, focal=1.0, times=None):
    measures = np.zeros(len(cameras), MEASURES)
    measures["median_depth"] = depth
    times = np.arange(len(cameras)) * 33_333 if times is None else times
    return describe(measures, cameras, pinhole(focal * np.ones(len(cameras)), 1.0), times)


PATHS = {
    "dolly dolly_forward": walk((0, -0.25, 1)),
    "truck truck_right truck_left": walk((1, 0, 0), phase=np.sin(np.pi * PHASE)),
    "pedestal pedestal_up": walk((0, -0.5, 0)),
    "pan pan_right": walk(degrees=(0, 300, 0)),
    "tilt tilt_down": walk(degrees=(-20, 0, 0)),
    "roll roll_clockwise": walk(degrees=(0, 0, 20)),
    "truck pan orbit truck_left pan_right orbit_left": orbit(40, DEPTH),
    "truck pan truck_right pan_right": orbit(40, -DEPTH),
    "still": walk((0.002, 0, 0), (0.1, 0, 0), np.random.default_rng(0).normal(size=PHASE.shape)),
}


@given(st.sampled_from(list(PATHS)), st.integers(0, 2**32), st.floats(-3, 3))
def test_motion_is_named_whatever_the_world_and_its_unit(labels, seed, log_scale):
    rng, scale = np.random.default_rng(seed), 10**log_scale
    world = rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 10, 3))
    plain, moved = (
        look(PATHS[labels]),
        look(scale_world(PATHS[labels] @ world, scale), DEPTH * scale),
    )
    assert moved.motion == labels.split()
    assert moved.scores["jumps"] == 0
    for name in ("travel", "rotation_degrees"):
        assert moved.scores[name] == pytest.approx(plain.scores[name], abs=1e-5)


def test_lengths_and_angles_are_those_of_the_path():
    scores = look(orbit(90, DEPTH), focal=0.5).scores
    expected = {"path_length": DEPTH * np.pi / 2, "travel": np.pi / 2, "rotation_degrees": 90}
    expected |= {"seconds": 2, "fov_degrees": 90, "median_depth": DEPTH}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=0.01)
    far_from_the_origin = PATHS["pan pan_right"] @ rigid(np.eye(3), np.array([5.0, 6, 7]))
    assert look(far_from_the_origin).scores["path_length"] == pytest.approx(0, abs=1e-9)


def test_a_zoom_is_not_still():
    assert look(walk(), focal=1 + PHASE[:, 0]).motion == ["zoom", "zoom_in"]


def test_a_leap_is_a_jump_unless_time_leaps_too():
    phase = PHASE + 0.5 * (PHASE > 0.5)
    for cameras in (walk((0, 0, 1), phase=phase), walk(degrees=(0, 30, 0), phase=phase)):
        assert look(cameras).scores["jumps"] == 1
        assert look(cameras, times=(2e6 * phase[:, 0]).astype(int)).scores["jumps"] == 0


@pytest.mark.parametrize("name", ["018f7907401f2fef", "tum_fr1_rpy", "7scenes_redkitchen"])
def test_real_paths_have_no_jumps(shared_data, name):
    path = read_pose_file(shared_data / "clips" / name / f"{name}.txt")
    described = look(path.camera_from_world, times=path.timestamps_us)
    assert described.scores["jumps"] == 0
    assert "pan" in described.motion


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_black_frames_without_depth_have_finite_scores(count):
    measures = measure_frames(np.zeros((count, 2, 6, 3), np.uint8), np.zeros((count, 2, 6)))
    described = describe(measures, walk()[:count], pinhole(np.ones(count), 1.0), np.arange(count))
    assert np.isfinite(list(described.scores.values())).all()
    assert (described.scores["blur"], described.scores["underexposed"]) == (1, 1)
    assert described.motion == ["still"]


def test_blur_follows_focus_and_not_size_or_exposure(shared_data):
    _, frame = next(iter_frames(shared_data / "clips/tum_fr2_desk/tum_fr2_desk.mp4"))

    def measure(image):
        return measure_frames(image[None], np.ones((1, 1, 1)))[0]

    sharp, dim, bright = measure(frame), measure(frame // 4), measure(cv2.add(frame, frame))
    for same in (dim, measure(cv2.resize(frame, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))):
        assert same["blur"] == pytest.approx(sharp["blur"], abs=0.03)
    for smear in [(7, 7), (15, 1), (1, 15)]:
        assert measure(cv2.blur(frame, smear))["blur"] > sharp["blur"] + 0.1
    assert dim["brightness"] == pytest.approx(sharp["brightness"] / 4, abs=0.01)
    assert dim["underexposed"] > 5 * sharp["underexposed"]
    assert bright["overexposed"] > 5 * sharp["overexposed"]
