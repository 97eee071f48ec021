import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset.cameras import pinhole, rigid
from clipset.errors import PoseFileError
from clipset.formats.pose_file import Trajectory, read_pose_file, write_pose_file

URL = "https://www.youtube.com/watch?v=abc"
FIRST = "100 0.5 0.9 0.5 0.4 0 0 1 0 0 0.1 0 1 0 0.2 0 0 1 0.3"
SECOND = "200 0.5 0.9 0.5 0.4 0 0 0 -1 0 1 1 0 0 2 0 0 1 3"
CLEAN = f"{URL}\n{FIRST}\n{SECOND}\n"


def parse(folder, text):
    (folder / "a.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_pose_file(folder / "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        "\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.strip(),
        f"\ufeff{FIRST}\n{SECOND}",
        CLEAN.replace("200 ", "2.000000e+02 "),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    trajectory = parse(tmp_path, text)
    assert trajectory.source == (URL if URL in text else "")
    assert trajectory.timestamps_us.tolist() == [100, 200]
    assert trajectory.intrinsics[0].tolist() == [[0.5, 0, 0.5], [0, 0.9, 0.4], [0, 0, 1]]
    expected = [[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(trajectory.camera_from_world[1], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (SECOND[:-2], "expected 19 numbers"),
        (SECOND.replace("0.9", "nan"), "not a finite number"),
        (SECOND.replace("0.9", "0,9"), "not a finite number"),
        (SECOND.replace("200", "100"), "not after the one before"),
        (SECOND.replace("200", "200.5"), "whole number of microseconds"),
        (SECOND.replace("0.9", "480"), "in pixels"),
        (SECOND.replace("0.9", "0"), "not positive"),
        (SECOND.replace("-1", "-2"), "not a rotation"),
        (SECOND.replace("-1", "1"), "not a rotation"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(PoseFileError, match=rf"a\.txt, line 4: .*{cause}"):
        parse(tmp_path, f"{URL}\n{FIRST}\n\n{line}\n")


@pytest.mark.parametrize("line", [FIRST[:-4], "100 0.5 0.9 0.5 0.4 0 0" + " nan -inf" * 6])
def test_a_bad_first_pose_is_not_taken_for_the_source_line(tmp_path, line):
    with pytest.raises(PoseFileError, match="line 1"):
        parse(tmp_path, f"{line}\n{SECOND}\n")


@pytest.mark.parametrize(("text", "cause"), [(URL, "no poses"), (CLEAN.encode("utf-16"), "UTF-8")])
def test_a_bad_file_is_named(tmp_path, text, cause):
    with pytest.raises(PoseFileError, match=rf"a\.txt: .*{cause}"):
        parse(tmp_path, text)


@given(seed=st.integers(0, 2**32 - 1), count=st.integers(1, 20))
def test_written_files_read_back(tmp_path_factory, seed, count):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "written.txt"
    cameras = rigid(Rotation.random(count, rng=rng).as_matrix(), rng.normal(0, 50, (count, 3)))
    intrinsics = pinhole(*rng.uniform(0.2, 2, (4, count)))
    timestamps = np.cumsum(rng.integers(1, 10**13, count))
    write_pose_file(path, Trajectory(URL, timestamps, intrinsics, cameras))
    read = read_pose_file(path)
    assert read.timestamps_us.tolist() == timestamps.tolist()
    np.testing.assert_allclose(read.camera_from_world, cameras, atol=1e-8)
    np.testing.assert_allclose(read.intrinsics, intrinsics, atol=1e-8)


@given(position=st.integers(0, len(CLEAN) - 1), junk=st.binary(max_size=4))
def test_any_damage_gives_rigid_cameras_or_an_error(tmp_path_factory, position, junk):
    damaged = CLEAN.encode()[:position] + junk + CLEAN.encode()[position + 1 :]
    try:
        cameras = parse(tmp_path_factory.getbasetemp(), damaged).camera_from_world
    except PoseFileError as error:
        assert "a.txt" in str(error)
    else:
        np.testing.assert_allclose(np.linalg.det(cameras), 1)
