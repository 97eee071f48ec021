"""A text beside a video: a trajectory becomes its reference, and nothing else does it harm."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, rigid
from clipset.errors import InputError
from clipset.formats.reading import find_sources
from clipset.formats.reading.finding import survey
from tests.clipset.scene_layouts import UNIX_S, put, table
from tests.clipset.videos import write_numbered

COUNT, HEX_ID = 40, "0123456789abcdef"
FRAMES = np.arange(COUNT)


def world_from_camera(frames):
    turns = Rotation.from_rotvec(np.outer(frames + 5, [0.01, 0.02, -0.015]))
    return rigid(turns.as_matrix(), np.outer(frames, [0.1, -0.02, 0.03]))


def rows(frames, clock, w_first=False):
    poses = world_from_camera(frames)
    quaternions = Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=w_first)
    return np.column_stack([clock, poses[:, :3, 3], quaternions])


EUROC = "#timestamp [ns], p_x [m], p_y [m], p_z [m], q_w [], q_x [], q_y [], q_z []\n"
DENSE = np.arange(0, COUNT + 0.2, 0.3)
FORMS = {
    "a pose a frame": ("txt", table(rows(FRAMES, UNIX_S + FRAMES / 29.5)), FRAMES),
    "repeated times": ("txt", table(rows(FRAMES, FRAMES // 30)), FRAMES),
    "KITTI": ("txt", table(world_from_camera(FRAMES)[:, :3].reshape(-1, 12)), FRAMES),
    "a late start": ("tum", table(rows(FRAMES[7::2], FRAMES[7::2] / 30)), FRAMES[7::2]),
    "frames for times": ("txt", table(rows(FRAMES[3::4], FRAMES[3::4])), FRAMES[3::4]),
    "frames": (
        "tsv",
        "frame\tx\ty\tz\tqx\tqy\tqz\tqw\n" + table(rows(FRAMES[9:], FRAMES[9:]), "\t"),
        FRAMES[9:],
    ),
    "100 Hz": ("csv", EUROC + table(rows(DENSE, (UNIX_S + DENSE / 30) * 1e9, True), ","), FRAMES),
    "many comments": (
        "txt",
        "# A line of notes.\n" * 200 + table(rows(FRAMES, FRAMES / 30)),
        FRAMES,
    ),
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("video") / "a.mp4", COUNT)


@pytest.mark.parametrize("name", ["walk", HEX_ID])
@pytest.mark.parametrize("form", FORMS)
def test_each_frame_gets_its_own_pose(video, tmp_path, form, name):
    suffix, text, frames = FORMS[form]
    put(tmp_path / f"card/{name}.{suffix}", text)
    (tmp_path / f"card/{name}.mp4").symlink_to(video)
    (source,) = find_sources(tmp_path)
    reference = source.reference()
    assert source.id == (name if suffix == "txt" else f"card/{name}")
    assert reference.frame_numbers.tolist() == frames.tolist()
    assert reference.camera_from_world == pytest.approx(invert(world_from_camera(frames)), abs=1e-5)
    assert (np.diff(reference.timestamps_us) > 0).all()
    assert reference.unposed_frames == COUNT - len(frames)
    assert (reference.is_in_metres, source.calibration()) == (form == "100 Hz", None)


RANDOM = np.random.default_rng(0).normal(size=(COUNT, 30))


@pytest.mark.parametrize("name", ["walk.txt", "walk.csv", f"{HEX_ID}.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "A walk past 2 lakes. " * 200,
        "https://example.org/walk\n1920 1080 30\n",
        "1\n00:00:01,000 --> 00:00:02,000\nHello\n",
        "500 0 320\n0 500 240\n0 0 1\n",
        *(table(RANDOM[:, :width]) for width in (1, 5, 8, 12, 19, 30)),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_any_other_text_leaves_its_video_as_it_is(video, tmp_path, name, text, recwarn):
    put(tmp_path / name, text)
    (tmp_path / name).with_suffix(".mp4").symlink_to(video)
    (source,) = (found := survey(tmp_path)).sources
    assert (source.id, source.fault, source.reference()) == (name[:-4], None, None)
    if len(text.splitlines()) == COUNT:
        assert name in str(found) or name in str(recwarn.pop().message)


def test_a_header_that_is_not_understood_is_told(video, tmp_path):
    text = put(tmp_path / "a.csv", "t,x,y,z,q0,q1,q2,q3\n" + table(rows(FRAMES, FRAMES), ","))
    (tmp_path / "a.mp4").symlink_to(video)
    assert "this header is not understood" in survey(tmp_path).passed_over[text]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(world_from_camera(FRAMES[:9])[:, :3].reshape(-1, 12)), "9 poses for 40 frames"),
        (table(rows(FRAMES, FRAMES / 30)) + "2 0 0\n", "line 41"),
    ],
)
def test_a_trajectory_that_does_not_fit_is_refused(video, tmp_path, text, cause):
    put(tmp_path / "a.txt", text)
    (tmp_path / "a.mp4").symlink_to(video)
    with pytest.raises(InputError, match=cause):
        find_sources(tmp_path)[0].reference()
