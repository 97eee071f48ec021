"""Posed scenes that c2v did not write: known points must land where the true cameras put them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

from clipset.cameras import depth_to_world, project, rigid, transform_points
from clipset.errors import InputError
from clipset.formats.reading import find_sources
from clipset.formats.reading.calibration import CAMERA_MODELS
from clipset.formats.reading.finding import survey
from clipset.formats.reading.ordering import viewing_order
from clipset.room import render_tour
from tests.annotate.plans import plan
from tests.clipset import scene_layouts as layouts
from tests.clipset import videos
from tests.clipset.scene_layouts import LAYOUTS, UNPOSED, put, table

HEIGHT, WIDTH = 48, 64


@pytest.fixture(scope="module")
def tour():
    return render_tour(3, 12, HEIGHT, WIDTH, fps=15)


@pytest.fixture(scope="module")
def mixed(tour, tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    for write in LAYOUTS.values():
        write(tour, root / write.__name__)
    return root


def frames_of(source):
    reference = source.reference()
    if reference.frame_numbers is not None:
        return reference.frame_numbers
    return source.media.locate(reference.timestamps_us)[0]


def assert_is_tour(source, tour, frames):
    assert frames_of(source).tolist() == list(frames)
    images = np.stack(list(source.media.read(source.media.timestamps_us()[frames], None)))
    differences = [[abs(true - a.astype(int)).mean() for true in tour.frames] for a in images]
    assert np.argmin(differences, axis=1).tolist() == list(frames)
    world = depth_to_world(tour.depth[6], tour.intrinsics[6], tour.camera_from_world[6])[::5, ::5]
    found, true = (
        transform_points(cameras, world.reshape(-1, 3))
        for cameras in (source.reference().camera_from_world, tour.camera_from_world[frames])
    )
    assert found == pytest.approx(true, abs=1e-5)
    if calibration := source.calibration():
        (camera,) = calibration.cameras
        pixels = found[..., :2] / found[..., 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)
        expected = project(true, tour.intrinsics[frames])
        assert pixels / (camera.size or (WIDTH, HEIGHT)) == pytest.approx(expected, abs=1e-5)


def only(folder):
    (source,) = find_sources(folder)
    return source


def test_a_mixed_folder_gives_each_scene_once_and_leaves_nothing_over(mixed):
    found = survey(mixed)
    assert [source.id for source in found.sources] == sorted(LAYOUTS)
    assert not found.passed_over


@pytest.mark.parametrize("clip_id", LAYOUTS)
def test_each_layout(mixed, tour, clip_id):
    (source,) = (each for each in find_sources(mixed) if each.id == clip_id)
    frames, reference = layouts.posed_frames(tour, clip_id), source.reference()
    assert_is_tour(source, tour, frames)
    assert reference.unposed_frames == 12 - len(frames)
    assert reference.is_in_metres == (clip_id in layouts.IN_METRES)
    assert (source.calibration() is None) == (clip_id in ("tum_rgbd", "walk"))
    assert bool(source.depth_files) == (clip_id in layouts.WITH_DEPTH)
    if source.depth_files:
        sensor, step = source.sensor_depth(), 2 if clip_id == "scannet" else 1
        assert sensor.depth(5) == pytest.approx(tour.depth[5, ::step, ::step], abs=6e-4)
        assert sensor.is_in_metres == reference.is_in_metres


@pytest.mark.parametrize(
    ("path", "clip_id"),
    [
        ("colmap", "colmap"),
        ("transforms/transforms.json", "transforms"),
        ("kitti/sequences/07", "07"),
        ("stray_scanner/rgb.mp4", "rgb"),
        ("video_with_trajectory/walk.mp4", "walk"),
    ],
)
def test_a_scene_as_the_whole_input(mixed, path, clip_id):
    source = only(mixed / path)
    assert (source.id, len(source.reference()) >= 11) == (clip_id, True)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("model", CAMERA_MODELS)
def test_every_camera_model_of_colmap(tour, tmp_path, model, binary):
    lens = (model, *0.01 * np.arange(1, CAMERA_MODELS[model].coefficient_count + 1))
    short = replace(tour, frames=tour.frames[:2])
    written = layouts.colmap(short, tmp_path, binary=binary, lens=lens)
    (camera,) = only(tmp_path).calibration().cameras
    focals = (camera.fx, camera.fy)[: CAMERA_MODELS[model].focal_count]
    parameters = [*focals, camera.cx, camera.cy, *camera.coefficients]
    read = pycolmap.Camera(model=camera.model, width=WIDTH, height=HEIGHT, params=parameters)
    points = np.array([[0.3, -0.2, 1.0], [-1, 0.5, 2]])
    assert read.img_from_cam(points) == pytest.approx(written.img_from_cam(points))


@pytest.mark.parametrize("model", ["sparse", "colmap/sparse/0", "colmap_text", "sparse/1", "."])
def test_wherever_a_colmap_model_lies(tour, tmp_path, model):
    names = [f"cam0/{number}.png" for number in range(12)]
    layouts.colmap(tour, tmp_path / "a", model, binary=False, names=names)
    assert only(tmp_path).id == "a"
    assert_is_tour(only(tmp_path), tour, layouts.posed(np.arange(12)))


def test_the_copies_in_a_project_are_not_scenes_but_its_further_models_are(tour, tmp_path):
    for folder, model in [("a", "sparse/0"), ("a", "distorted/sparse/0"), ("a/dense", "sparse")]:
        layouts.colmap(tour, tmp_path / folder, model)
    layouts.colmap(tour, tmp_path / "a", "sparse/1")
    layouts.colmap(tour, tmp_path / "b", "colmap/sparse/0")
    layouts.transforms(tour, tmp_path / "b")
    for copy in ("a/input", "a/images_2", "b/images_8"):
        shutil.copytree(tmp_path / "a/images", tmp_path / copy)
    found = [
        (each.id, each.path.relative_to(tmp_path).as_posix()) for each in find_sources(tmp_path)
    ]
    assert found == [
        ("a", "a/sparse/0/images.bin"),
        ("a/1", "a/sparse/1/images.bin"),
        ("b", "b/transforms.json"),
    ]


def test_the_video_that_a_scene_was_made_from_keeps_its_id(tour, tmp_path):
    layouts.colmap(tour, tmp_path / "walk")
    for video in ("walk.mp4", "walk/raw.mp4"):
        videos.write_numbered(tmp_path / video, 2)
    found = {each.id: (each.layout, each.fault) for each in find_sources(tmp_path)}
    assert found.pop("walk") == found.pop("walk/raw") == ("video", None)
    assert list(found.values()) == [("COLMAP", None)]


def test_a_cut_off_binary_model_is_refused_by_name(tour, tmp_path):
    layouts.colmap(replace(tour, frames=tour.frames[:2]), tmp_path)
    for file in (tmp_path / "sparse/0" / name for name in ("cameras.bin", "images.bin")):
        whole = file.read_bytes()
        for length in range(0, len(whole), 7):
            file.write_bytes(whole[:length])
            with pytest.raises(InputError, match=f"{file.name}: truncated"):
                only(tmp_path).reference()
        file.write_bytes(whole)


def test_photographs_in_no_order_are_put_along_their_path(tour, tmp_path):
    names = [f"{n}.png" for n in np.random.default_rng(0).permutation(12)]
    layouts.colmap(tour, tmp_path, names=names)
    source = only(tmp_path)
    order = [names.index(source.media.files()[frame].name) for frame in frames_of(source)]
    assert sorted(order) in (order, order[::-1]) and UNPOSED not in order
    assert source.reference().camera_from_world == pytest.approx(tour.camera_from_world[order])


@pytest.mark.parametrize("laps", [0, 0.5, 1, 3])
def test_a_sequence_keeps_its_order_even_if_it_returns_or_stands_still(laps):
    angles = np.linspace(0, 2 * np.pi * laps, 60) + np.random.default_rng(0).normal(0, 0.005, 60)
    turns = Rotation.from_rotvec(angles[:, None] * [0, 1, 0]).as_matrix()
    cameras = rigid(turns, np.array([0, 0, 3.0 if laps else 0]))
    assert viewing_order(cameras).tolist() == list(range(60))


@pytest.mark.parametrize("factor", [4, 8])
def test_dl3dv_has_only_smaller_images_than_its_file_describes(tour, tmp_path, factor):
    layouts.transforms(tour, tmp_path, factor)
    assert only(tmp_path).calibration().cameras[0].size == (WIDTH * factor, HEIGHT * factor)
    assert_is_tour(only(tmp_path), tour, layouts.posed(np.arange(12)))


def test_blender_has_an_angle_a_file_for_each_split_and_names_without_suffixes(tour, tmp_path):
    content = layouts.transforms(tour, tmp_path / "lego")
    (tmp_path / "lego/transforms.json").unlink()
    frames = [
        {"file_path": each["file_path"][:-4], "transform_matrix": each["transform_matrix"]}
        for each in content["frames"]
    ]
    angle = 2 * np.arctan(WIDTH / 2 / content["fl_x"])
    for split, part in {"train": frames[:8], "test": frames[8:]}.items():
        text = json.dumps({"camera_angle_x": angle, "frames": part})
        put(tmp_path / f"lego/transforms_{split}.json", text)
    test, train = find_sources(tmp_path)
    assert [(s.id, s.split_name) for s in (test, train)] == [
        ("lego/test", "test"),
        ("lego/train", "train"),
    ]
    later = replace(tour, **{k: v[4:] for k, v in vars(tour).items() if v is not None})
    assert_is_tour(train, later, np.arange(8))
    assert (len(test.reference()), test.reference().unposed_frames) == (3, 0)


@pytest.mark.parametrize(
    ("keys", "model", "coefficients"),
    [
        ({"k1": 0.1, "p2": 0.2, "k3": 0, "k4": 0}, "OPENCV", (0.1, 0, 0, 0.2)),
        ({"distortion_params": [1, 2, 3, 0, 5, 6]}, "FULL_OPENCV", (1, 2, 5, 6, 3, 0, 0, 0)),
        ({"is_fisheye": True, "k4": 0.4}, "OPENCV_FISHEYE", (0, 0, 0, 0.4)),
        ({"camera_model": "OPENCV_FISHEYE", "k2": 0.2}, "OPENCV_FISHEYE", (0, 0.2, 0, 0)),
        ({"camera_model": "EQUIRECTANGULAR"}, None, "'EQUIRECTANGULAR' is not one of"),
        ({"fl_x": "wide"}, None, "not a usable number"),
    ],
)
def test_the_lenses_of_transforms_files(tour, tmp_path, keys, model, coefficients):
    put(tmp_path / "transforms.json", json.dumps(layouts.transforms(tour, tmp_path) | keys))
    if model is None:
        with pytest.raises(InputError, match=f"transforms.json, frame images/.*{coefficients}"):
            only(tmp_path).calibration()
    else:
        (camera,) = only(tmp_path).calibration().cameras
        assert (camera.model, camera.coefficients) == (model, coefficients)


def test_poses_whose_images_are_gone_are_left_out_and_counted(tour, tmp_path):
    layouts.transforms(tour, tmp_path)
    (tmp_path / "images/frame_00012.png").unlink()
    assert_is_tour(only(tmp_path), tour, layouts.posed(np.arange(11)))
    assert only(tmp_path).reference().unposed_frames == 2


def test_scenes_without_poses_keep_their_calibration(mixed, tmp_path):
    root = shutil.copytree(mixed, tmp_path / "copy")
    (root / "tum_rgbd").rename(tum := root / "rgbd_dataset_freiburg1_xyz")
    for file in (
        tum / "groundtruth.txt",
        root / "kitti/poses/07.txt",
        root / "stray_scanner/odometry.csv",
    ):
        file.unlink()
    bare = {each.layout: each for each in find_sources(root) if not each.has_poses}
    assert [each.reference() for each in bare.values()] == [None] * 3
    assert bare["KITTI"].calibration().cameras[0].cx == pytest.approx(WIDTH / 2)
    assert bare["Stray Scanner"].calibration().cameras[0].cx == pytest.approx(WIDTH / 2)
    (kinect,) = bare["TUM RGB-D"].calibration().cameras
    assert (kinect.fx, kinect.size, kinect.coefficients[0]) == (517.3, (640, 480), 0.2624)


def test_the_cameras_of_a_scene_that_lacks_a_part_are_named(mixed, tmp_path):
    root = shutil.copytree(mixed, tmp_path / "copy")
    shutil.rmtree(root / "scannet/intrinsic")
    (root / "colmap/sparse/0/images.bin").unlink()
    (root / "kitti/sequences/07/calib.txt").unlink()
    for video in ("stray_scanner/rgb.mp4", "video_with_trajectory/walk.mp4"):
        (root / video).rename((root / video).with_stem("renamed"))
    assert survey(root).passed_over.keys() >= {
        root / "scannet/pose/0.txt",
        root / "colmap/sparse/0/cameras.bin",
        root / "kitti/poses/07.txt",
        root / "stray_scanner/camera_matrix.csv",
        root / "video_with_trajectory/walk.txt",
    }


def test_a_scene_that_is_too_long_for_a_clip_is_split(mixed, monkeypatch):
    monkeypatch.setattr("annotate.planning.clips.MAX_CLIP_FRAMES", 5)
    clips = plan(only(mixed / "stray_scanner"))
    assert [(clip.id, len(clip), clip.unposed_frames) for clip in clips] == [
        ("rgb_0", 4, 1),
        ("rgb_5", 4, 0),
        ("rgb_9", 3, 0),
    ]


def test_scannet_images_that_were_resized_keep_the_sensors_calibration(tour, tmp_path):
    layouts.scannet(tour, tmp_path)
    matrix = [[1170.2, 0, 647.75, 0], [0, 1170.2, 483.75, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    put(tmp_path / "intrinsic/intrinsic_color.txt", table(matrix))
    assert only(tmp_path).calibration().cameras[0].size == (1296, 968)


def test_a_change_to_any_file_of_a_scene_shows_in_its_states(mixed, tmp_path):
    root = shutil.copytree(mixed, tmp_path / "copy")
    for clip_id, name in [
        ("colmap", "colmap/sparse/0/cameras.bin"),
        ("colmap", "colmap/images/IMG 3.png"),
        ("scannet", "scannet/pose/4.txt"),
        ("tum_rgbd", "tum_rgbd/rgb.txt"),
        ("kitti/sequences/07", "kitti/sequences/07/times.txt"),
    ]:
        before = {each.id: each.states() for each in find_sources(root)}
        (root / name).write_bytes((root / name).read_bytes() + b"\n")
        assert [each.id for each in find_sources(root) if each.states() != before[each.id]] == [
            clip_id
        ]
