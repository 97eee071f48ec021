import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset.cameras import centres, invert, pinhole, relative_to_first
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.formats.trajectories import read_poses
from eval import trajectory
from eval.pose_errors import stands_still
from eval.trajectory import evaluate_trajectory
from tests.eval.commands import run
from tests.eval.paths import cameras_at, random_path, seeds, tripod

TUM = "1.0 0 0 0 0 0 0 1\n2.0 1.5 0 0 0 0 0 1\n3.0 1.5 2 0 0 0.6 0 0.8\n"
HEADER = "t x y z qx qy qz qw\n"


def write_in_every_format(folder, cameras, start_s=0):
    seconds, world_from_camera = start_s + np.arange(len(cameras)), invert(cameras)
    quaternions = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat()
    np.savetxt(folder / "TUM", np.column_stack([seconds, world_from_camera[:, :3, 3], quaternions]))
    np.savetxt(folder / "KITTI", world_from_camera[:, :3].reshape(-1, 12))
    intrinsics = pinhole(np.ones(len(cameras)), 1.0)
    write_pose_file(folder / "RealEstate10K", Trajectory("", seconds * 10**6, intrinsics, cameras))


def test_reproduces_the_published_figures(shared_data, tmp_path, capsys):
    folder = shared_data / "trajectories"
    published = json.loads((folder / "published.json").read_text())["fr2_desk_orb_ape"]
    files = folder / published["estimate"], folder / published["reference"]
    report = run(trajectory, *files, folder=tmp_path)
    for key in ("rmse", "mean", "median", "std", "min", "max", "sse"):
        assert round(report[f"ate_{key}"], 6) == published[key]
    assert "0.008119" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("estimate", "align", "pairs", "expected"),
    [("rgbdslam", "se3", 785, 0.013470), ("ORB_kf_mono", "sim3", 32, 0.009755)],
)
def test_pairs_and_aligns_as_evo_does(shared_data, estimate, align, pairs, expected):
    stem = shared_data / "trajectories" / "freiburg1_xyz"
    report = evaluate_trajectory(f"{stem}-{estimate}.txt", f"{stem}-groundtruth.txt", align=align)
    assert (report["paired_poses"], round(report["ate_rmse"], 6)) == (pairs, expected)


@given(seed=seeds)
def test_every_format_gives_the_same_cameras(tmp_path_factory, seed):
    folder, cameras = tmp_path_factory.mktemp("formats"), random_path(seed, 4)
    write_in_every_format(folder, cameras)
    for path in folder.iterdir():
        poses = read_poses(path)
        assert poses.format == path.name
        assert poses.camera_from_world == pytest.approx(cameras, abs=1e-7)


def test_a_kitti_header_may_number_the_position(tmp_path):
    write_in_every_format(tmp_path, random_path(0))
    header = "# r11 r12 r13 t1 r21 r22 r23 t2 r31 r32 r33 t3\n"
    (tmp_path / "named").write_text(header + (tmp_path / "KITTI").read_text())
    assert_perfect(evaluate_trajectory(tmp_path / "named", tmp_path / "TUM"), 12)


def test_formats_mix_and_clocks_may_differ(tmp_path):
    other = tmp_path / "later"
    other.mkdir()
    write_in_every_format(tmp_path, random_path(0))
    write_in_every_format(other, random_path(0)[:9], start_s=100)
    assert evaluate_trajectory(tmp_path / "KITTI", tmp_path / "TUM")["ate_rmse"] < 1e-9
    report = evaluate_trajectory(tmp_path / "RealEstate10K", other / "TUM", time_offset=100)
    assert (report["paired_poses"], report["rta_5"]) == (9, 100)
    with pytest.raises(InputError, match=r"0 of its 12 poses pair .* --time-offset"):
        evaluate_trajectory(tmp_path / "TUM", other / "TUM")
    with pytest.raises(InputError, match=r"has 12 poses .* has 9; KITTI"):
        evaluate_trajectory(tmp_path / "KITTI", other / "KITTI")


def with_columns(*columns):
    rows = map(str.split, TUM.splitlines())
    return "".join(" ".join(row[column] for column in columns) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TUM.replace("\n", "\r\n"),
        TUM.replace(" ", "\t") + "\n\n",
        "timestamp,tx,ty,tz,qx,qy,qz,qw\n" + TUM.replace(" ", ", "),
        f"# {' word' * 18}\n" + TUM.replace("\n", " # a note\n"),
        TUM.replace(" ", ";"),
        TUM.replace(" ", ";").replace(".", ","),
        "".join('"' + line.replace(" ", '","') + '"\n' for line in TUM.splitlines()),
        "# t x y z qw qx qy qz\n" + with_columns(0, 1, 2, 3, 7, 4, 5, 6),
        "frame,q_w,q_x,q_y,q_z,Time,tx,ty,tz\n" + with_columns(1, 7, 4, 5, 6, 0, 1, 2, 3),
        "time tx ty tz qx qy qz qw # a note\n" + TUM,
        "# Each line is: timestamp tx ty tz qx qy qz qw\n" + TUM,
        "Run 3 of the robot on 2 May\n" + TUM,
        "# Estimated by our method on the desk sequence\n#0.5 0 0 0 0 0 0 1\n" + TUM,
        "# timestamp(s) tx ty tz qx qy qz qw Pr11 Pr12 Pr13\n" + TUM,
        HEADER + TUM.replace("\n", "\n" + HEADER, 1),
        HEADER + TUM.replace(" ", "\t\t"),
        " " + HEADER + "".join(f"{n} {line}\n" for n, line in enumerate(TUM.splitlines())),
        (" #time x y z qx qy qz qw\n" + with_columns(1, *range(8))).replace(" ", ","),
        ",0,1,2,3,4,5,6,7\n" + with_columns(1, *range(8)).replace(" ", ","),
        TUM.replace(" ", ",").replace("\n", ",,\n,,,,,,,,,\n"),
        "secs nsecs x y z qx qy qz qw\n" + with_columns(0, 3, *range(1, 8)),
        "".join(reversed(TUM.splitlines(keepends=True))),
        "# TUM format: timestamp, translation (x y z), quaternion (x y z w)\n" + TUM,
        "% time | [tx ty tz] | [qw qx qy qz]\n" + with_columns(0, 1, 2, 3, 7, 4, 5, 6),
        "# timestamp(unix) cam_x cam_y cam_z cam_qx cam_qy cam_qz cam_qw\n" + TUM,
        "# epoch x y z qx qy qz qw\n# units: s m m m - - - -\n" + TUM,
        "# tx ty tz qx qy qz qw\n" + TUM,
        "time x y z qx qy qz qw width height\n" + with_columns(*range(8), 0, 0),
        "# distortion k1 k2 k3 k4\n" + TUM + "# cam0 cam1 cam2 cam3 done\n",
        "# seq 00, run 1, ORB-SLAM3, stereo, loop on, IMU off, v1.0, 2024\n" + TUM,
        "#" + TUM.splitlines(keepends=True)[0] + TUM,
        TUM.replace(" ", ",").replace("\n", ",# keyframe\n"),
        TUM.replace(" ", ",").replace("\n", ";\n"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "clean").write_text(TUM)
    (tmp_path / "saved").write_bytes(text.encode())
    clean, saved = read_poses(tmp_path / "clean"), read_poses(tmp_path / "saved")
    assert np.array_equal(saved.camera_from_world, clean.camera_from_world)
    assert saved.seconds.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "holds no poses"),
        (TUM.replace(".", ","), "line 1: found 9 fields"),
        (TUM.replace("2.0", "#VALUE!"), "line 2: could not convert"),
        (TUM[:-8], "line 3: expected 8 numbers"),
        (TUM.replace("1.5 2", "nan 2"), "line 3: holds NaN"),
        (TUM.replace("0.8", "8"), "line 3: .* not a unit quaternion"),
        ("t a b c d e f g\n" + TUM, "line 1: this header is not understood"),
        ("# t x y z q0 q1 q2 q3\n" + TUM, "line 1: this header is not understood"),
        ("# time xpos ypos zpos wrot xrot yrot zrot\n" + TUM, "line 1: this header"),
        ("# time, position, quaternion (w first)\n" + TUM, "line 1: this header"),
        ("# IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ\n" + TUM, "'IMAGE_ID', but no time"),
        ("# t x y z w x y z\n" + TUM, "line 1: this header"),
        ("t vx vy vz qx qy qz qw lat lon\n" + with_columns(*range(8), 1, 2), "line 1: this header"),
        ("t[min] x y z qx qy qz qw\n" + TUM, "the time's unit is 'min'"),
        ("t time x y z qx qy qz qw\n" + with_columns(0, *range(8)), "both 't' and 'time'"),
        (f"# {HEADER}{TUM}# t x y z qw qx qy qz\n{TUM}", "line 5: names other columns"),
        ("0.5" + " n/a" * 7 + "\n" + TUM, "line 1: could not convert"),
        (TUM.replace(" 0", " \u22120"), "line 1: could not convert"),
        ("#VALUE!" + TUM[3:], "line 1: could not convert"),
        ("t,x,y,z,qx,qy,qz,qw,note\n" + TUM, "line 1: .* 9 names, and the first row 8"),
        ("2 0 0 0 0 2 0 0 0 0 2 0\n", "line 1: .* not a rotation"),
    ],
)
def test_a_faulty_file_is_refused_by_line_and_cause(tmp_path, text, cause):
    (tmp_path / "poses").write_text(text)
    with pytest.raises(InputError, match=f"poses.*{cause}"):
        read_poses(tmp_path / "poses")


@given(place=st.integers(0, len(TUM)), damage=st.binary(max_size=3))
def test_damage_gives_rigid_cameras_or_a_message(tmp_path_factory, place, damage):
    path = tmp_path_factory.mktemp("damaged") / "poses"
    path.write_bytes(TUM[:place].encode() + damage + TUM[place + 1 :].encode())
    try:
        assert np.linalg.det(read_poses(path).camera_from_world) == pytest.approx(1)
    except InputError as error:
        assert str(path) in str(error)


POSE_NAMES = [
    ("t{}", "q{}"),
    ("p{}", "q_{}"),
    ("{}", "Q.{}"),
    ("p_RS_R_{} [m]", "q_RS_{} []"),
    ("field.pose.position.{}", "field.pose.orientation.{}"),
    ("pos_{}_m", "quat_{}"),
    ("{} (m)", "{}_rot"),
]
TIME_NAMES = {"t": 1, "Timestamp": 1, "secs": 1, "gps_time": 1, "time_ms": 1e3, "stamp [ns]": 1e9}
OTHER_NAMES = ["frame", "v_x", "v_y", "v_z", "exposure_ms", "note"]


def write_table(path, cameras, clock, name="t", scale=1):
    world_from_camera = invert(cameras)
    quaternions = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat()
    unit = "[m]" if scale == 1 else "[mm]"
    header = f"{name} x{unit} y{unit} z{unit} qx qy qz qw"
    np.savetxt(path, np.c_[clock, scale * world_from_camera[:, :3, 3], quaternions], header=header)
    return path


def assert_perfect(report, pairs):
    assert report["paired_poses"] == pairs
    assert (report["rra_5"], report["rta_5"], report["auc_30"]) == (100, 100, 100)
    assert report["ate_rmse"] < 1e-7


@given(seed=seeds, data=st.data())
def test_a_table_is_read_by_its_header_however_it_is_laid_out(tmp_path_factory, seed, data):
    def one_of(*options):
        return data.draw(st.sampled_from(options))

    cameras = random_path(seed, 3)
    quaternions = Rotation.from_matrix(invert(cameras)[:, :3, :3]).as_quat()
    (position, rotation), time = one_of(*POSE_NAMES), one_of(*TIME_NAMES)
    columns = {time: np.array([0.5, 1, 1.5]) * TIME_NAMES[time]}
    columns |= dict(zip(map(position.format, "xyz"), centres(cameras).T, strict=True))
    if one_of("quaternion", "quaternion", "matrix") == "matrix":
        columns |= {f"r{r + 1}{c + 1}": cameras[:, c, r] for r in range(3) for c in range(3)}
    else:
        columns |= dict(zip(map(rotation.format, "xyzw"), quaternions.T, strict=True))
    gap = one_of(" ", ",", ", ", ";", "\t")
    others = data.draw(st.lists(st.sampled_from(OTHER_NAMES), unique=True))
    columns |= {name: [7, 8, 9] if gap == " " else [7, "", "lost"] for name in others}
    names = data.draw(st.permutations(list(columns)))
    rows = [names, *([str(columns[name][row]) for name in names] for row in range(3))]
    if gap != " " and one_of("no index", "index") == "index":
        rows = [[index, *row] for index, row in zip(["", *"012"], rows, strict=True)]
    elif gap != " ":
        rows[0][0] = one_of("", "#", "# ") + rows[0][0]
    ending = one_of("", 2 * gap) + "\n"
    path = tmp_path_factory.mktemp("table") / "poses"
    path.write_text(one_of("", "Lab, run 2\n\n") + "".join(gap.join(row) + ending for row in rows))
    poses = read_poses(path)
    assert poses.camera_from_world == pytest.approx(cameras)
    assert poses.seconds == pytest.approx([0.5, 1, 1.5])


def test_stated_units_are_heeded_and_unix_nanoseconds_need_no_stating(tmp_path):
    cameras, seconds = random_path(0), 1.5e9 + np.arange(12) / 20
    reference = write_table(tmp_path / "reference", cameras, seconds)
    for other in ((1e9 * seconds,), (1e3 * seconds, "t[ms]", 1000)):
        assert_perfect(
            evaluate_trajectory(write_table(tmp_path / "a", cameras, *other), reference), 12
        )
    (tmp_path / "a").write_text(f"{HEADER}ms m m m - - - -\n{TUM}")
    assert read_poses(tmp_path / "a").seconds == pytest.approx([0.001, 0.002, 0.003])


def test_frames_pair_with_frames_and_are_never_taken_for_seconds(tmp_path):
    cameras, frames = random_path(0), np.arange(12)
    timed = write_table(tmp_path / "timed", cameras, frames / 2)
    whole = write_table(tmp_path / "whole", cameras, frames, "frame")
    some = write_table(tmp_path / "some", cameras[::3], frames[::3], "frame_id")
    assert_perfect(evaluate_trajectory(whole, timed), 12)
    assert_perfect(evaluate_trajectory(some, whole), 4)
    with pytest.raises(InputError, match="without times"):
        evaluate_trajectory(some, timed)


def test_poses_that_share_a_time_pair_in_order_or_are_refused(tmp_path):
    cameras, seconds = random_path(0), np.arange(12) / 4
    rounded = write_table(tmp_path / "rounded", cameras, seconds // 1)
    backwards = write_table(tmp_path / "backwards", cameras[:3:-1], seconds[:3:-1] // 1)
    assert_perfect(evaluate_trajectory(rounded, rounded), 12)
    assert_perfect(evaluate_trajectory(rounded, backwards), 8)
    assert_perfect(evaluate_trajectory(backwards, rounded), 8)
    exact = write_table(tmp_path / "exact", cameras, seconds)
    for files in ((rounded, exact), (exact, rounded)):
        with pytest.raises(InputError, match=r"rounded: 4 different poses are at 0\.0 s"):
            evaluate_trajectory(*files)
    twice = write_table(tmp_path / "twice", cameras.repeat(2, axis=0), seconds.repeat(2))
    assert_perfect(evaluate_trajectory(exact, twice), 12)


@given(seed=seeds, size=st.sampled_from([0.01, 1, 100]), distance=st.sampled_from([0, 500, 1e7]))
def test_the_distance_from_the_origin_changes_no_score(tmp_path_factory, seed, size, distance):
    folder, random = tmp_path_factory.mktemp("far"), np.random.default_rng(seed)
    steps, turns = random.normal(size=(2, 12, 3))
    shift = distance * random.uniform(-1, 1, 3)
    for positions, is_still in ((size * steps, False), (np.ones((12, 3)), True)):
        near, far = cameras_at(positions, turns), cameras_at(positions + shift, turns)
        assert stands_still(near) == stands_still(far) == is_still
        files = (
            write_table(folder / "a", near, range(12)),
            write_table(folder / "b", far, range(12)),
        )
        assert_perfect(evaluate_trajectory(*files, align="sim3"), 12)


def test_a_tripod_that_is_moved_to_the_origin_stays_one():
    assert stands_still(relative_to_first(tripod()))


def test_the_command_fails_with_one_line(tmp_path):
    command = [sys.executable, "-m", "eval.trajectory", tmp_path / "absent", tmp_path / "absent"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.count("\n") == 1 and "absent" in ended.stderr


def test_help_waits_for_no_heavy_library():
    code = (
        "import sys, eval.annotations, eval.camera_metrics, eval.compare, eval.trajectory;"
        "print(sys.modules.keys() & {'torch', 'ray', 'pycolmap', 'matplotlib', 'scipy', 'pyarrow'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("options", [{"align": "Sim3"}, {"max_time_gap": np.inf}])
def test_impossible_settings_are_refused(tmp_path, options):
    (tmp_path / "a.txt").write_text(TUM)
    with pytest.raises(InputError, match="must be"):
        evaluate_trajectory(tmp_path / "a.txt", tmp_path / "a.txt", **options)
