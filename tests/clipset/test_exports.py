"""Each format is read without clipset, and points are reprojected under the cameras it gives."""

import json
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pycolmap
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData

import clipset
import fdcomp
from clipset.cameras import depth_to_world, scale_world
from clipset.errors import InputError
from clipset.formats import FORMATS, format_named, gen3c, pixelsplat
from clipset.formats.reading import find_sources
from clipset.formats.writing.destination import file_names
from clipset.formats.writing.run import export_clips
from clipset.formats.writing.scene import decimals, format_rows
from clipset.formats.writing.settings import ExportSettings
from clipset.images import resize
from clipset.room import Room, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, Window, load_sample
from clipset.store.clip import Clip
from clipset.store.subsets import write_subset
from jobs.cli import main
from tests.clipset.rows import renamed

HEIGHT, WIDTH = 96, 128
CAPTION = 'A "café",\non two lines.'
HOSTILE_ID = "../../out side/é"


@dataclass
class View:
    image: np.ndarray
    pixel_from_camera: np.ndarray
    camera_from_world: np.ndarray

    def project(self, world):
        camera = world @ self.camera_from_world[:3, :3].T + self.camera_from_world[:3, 3]
        return (camera @ self.pixel_from_camera.T)[:, :2] / camera[:, 2:], camera[:, 2]

    def colour_error(self, world, colours):
        """The median difference between the points' colours and the image where they land."""
        pixels, depth = self.project(world)
        seen = (depth > 0) & ((pixels > 1) & (pixels < self.image.shape[1::-1])).all(axis=1)
        assert seen.mean() > 0.2
        columns, rows = pixels[seen].astype(int).T
        return np.median(np.abs(self.image[rows, columns] - colours[seen].astype(int)).mean(axis=1))


@pytest.fixture(scope="module")
def tour():
    """A lens that zooms, with its centre off the middle, so that no slip cancels out."""
    tour = render_tour(3, 16, HEIGHT, WIDTH, fps=12)
    intrinsics = tour.intrinsics.copy()
    intrinsics[:, :2, 2], intrinsics[8:, 0, 0] = (0.46, 0.55), 1.1 * intrinsics[0, 0, 0]
    room = Room(3)
    views = [
        room.render(*each, HEIGHT, WIDTH)
        for each in zip(tour.camera_from_world, intrinsics, strict=True)
    ]
    frames, depth = map(np.stack, zip(*views, strict=True))
    times = tour.timestamps_us + 1_305_031_102_000_007
    return replace(tour, frames=frames, depth=depth, intrinsics=intrinsics, timestamps_us=times)


@pytest.fixture(scope="module")
def output(tour, tmp_path_factory):
    depth = np.stack([resize(each, 72, 96, nearest=True) for each in tour.depth])
    confidence = np.broadcast_to(np.linspace(1, 2, 96, dtype=np.float32), depth.shape)
    maps = {"depth": fdcomp.dumps(depth), "confidence": fdcomp.dumps(confidence)}
    row = tour_row(tour, "room", caption=CAPTION, **maps)
    doubled = scale_world(tour.camera_from_world, 2).reshape(-1, 16).tolist()
    nothing = dict.fromkeys(maps, fdcomp.dumps(np.zeros_like(depth)))
    no_reference = {"reference_camera_from_world": None, "reference_intrinsics": None}
    rows = [
        row,
        renamed(row, "doubled", reference_camera_from_world=doubled, depth_cameras="estimated"),
        renamed(row, HOSTILE_ID, split="test", caption=None, **nothing, **no_reference),
    ]
    write_rows(folder := tmp_path_factory.mktemp("output"), rows)
    return folder


@pytest.fixture
def export(output, tmp_path, monkeypatch):
    monkeypatch.setattr(gen3c, "SIZE", (128, 256))

    def run(name, clips=("room",), folder=tmp_path / "deep/er/export", **options):
        export_clips(output, folder, ExportSettings(name, clips=clips, **options))
        return folder

    return run


def true_view(tour, number):
    lens = tour.intrinsics[number] * [[WIDTH], [HEIGHT], [1]]
    return View(tour.frames[number], lens, tour.camera_from_world[number])


def assert_reprojects(tour, view, number, image_from_true=lambda pixels: pixels):
    """The middle frame's true points land where they should, and on their own colours."""
    world = depth_to_world(tour.depth[8], tour.intrinsics[8], tour.camera_from_world[8])
    world, colours = world.reshape(-1, 3), tour.frames[8].reshape(-1, 3)
    expected = image_from_true(true_view(tour, number).project(world)[0])
    assert np.abs(view.project(world)[0] - expected).max() < 0.01
    assert view.colour_error(world, colours) < 5


def assert_on_surfaces(tour, world, colours):
    view = true_view(tour, 8)
    pixels, depth = view.project(world)
    seen = ((pixels > 0) & (pixels < (WIDTH, HEIGHT))).all(axis=1)
    columns, rows = pixels[seen].astype(int).T
    assert np.median(np.abs(tour.depth[8][rows, columns] / depth[seen] - 1)) < 0.005
    assert view.colour_error(world, colours) < 5


def read_image(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def read_ply(path):
    vertices = PlyData.read(path)["vertex"]
    return (
        np.column_stack([vertices[n] for n in names]) for names in ("xyz", ("red", "green", "blue"))
    )


def view_of_row(image, row):
    """From the 18 numbers that RealEstate10K and pixelSplat share."""
    (fx, fy, cx, cy), (height, width) = row[:4], image.shape[:2]
    lens = np.array([[fx * width, 0, cx * width], [0, fy * height, cy * height], [0, 0, 1]])
    return View(image, lens, row[6:].reshape(3, 4))


def assert_video_reprojects(tour, video, rows):
    capture = cv2.VideoCapture(str(video))
    assert rows[:, 0].tolist() == tour.timestamps_us.tolist()
    for number, row in enumerate(rows):
        assert_reprojects(tour, view_of_row(capture.read()[1][..., ::-1], row[1:]), number)
    assert not capture.read()[0]


def test_colmap(export, tour):
    folder = export("colmap", every=5, max_points=2000) / "room"
    model = pycolmap.Reconstruction(folder / "sparse/0")
    assert (model.num_reg_images(), model.num_cameras(), model.num_points3D()) == (4, 2, 2000)
    model.update_point_3d_errors()
    points = list(model.points3D.values())
    assert max(point.error for point in points) < 0.01
    assert_on_surfaces(tour, np.array([p.xyz for p in points]), np.array([p.color for p in points]))
    for image in model.images.values():
        cameras = image.camera.calibration_matrix(), image.cam_from_world().matrix()
        view = View(read_image(folder / "images" / image.name), *cameras)
        assert_reprojects(tour, view, int(image.name.removesuffix(".jpg")))


@pytest.mark.parametrize("name", ["colmap", "nerfstudio", "ply", "pixelsplat"])
def test_a_long_video_is_not_read_again_for_every_few_frames(export, monkeypatch, name):
    reads, blob = [], Clip.blob
    monkeypatch.setattr("clipset.store.clip._BATCH_FRAMES", 1)
    monkeypatch.setattr(Clip, "blob", lambda clip, cell: reads.append(cell) or blob(clip, cell))
    export(name, every=5, max_points=100)
    assert 1 <= reads.count("video") <= 2  # For the images, and for the colours of the points.


def test_rows_are_formatted_across_blocks(monkeypatch):
    monkeypatch.setattr("clipset.formats.writing.scene._ROWS_AT_ONCE", 2)
    lines = format_rows(f"%d {decimals(2)}", np.arange(3), np.arange(6).reshape(3, 2) / 3)
    assert list(lines) == [
        "0 0 0.333333333333",
        "1 0.666666666667 1",
        "2 1.33333333333 1.66666666667",
    ]


def test_nerfstudio(export, tour):
    folder = export("nerfstudio", every=5, max_points=2000) / "room"
    transforms = json.loads((folder / "transforms.json").read_text())
    assert (transforms["w"], transforms["h"], len(transforms["frames"])) == (WIDTH, HEIGHT, 4)
    assert_on_surfaces(tour, *read_ply(folder / transforms["ply_file_path"]))
    for number, frame in zip(range(0, 16, 5), transforms["frames"], strict=True):
        # Its cameras look along -z, with y up.
        lens = np.array(
            [[frame["fl_x"], 0, frame["cx"]], [0, frame["fl_y"], frame["cy"]], [0, 0, 1]]
        )
        camera_from_world = np.linalg.inv(frame["transform_matrix"])[:3] * [[1], [-1], [-1]]
        view = View(read_image(folder / frame["file_path"]), lens, camera_from_world)
        assert_reprojects(tour, view, number)
        depth = cv2.resize(np.load(folder / frame["depth_file_path"]) * 1e-3, (WIDTH, HEIGHT))
        assert np.median(np.abs(depth / tour.depth[number] - 1)) < 0.005


def test_ply_holds_the_surer_points(export, tour):
    world, colours = read_ply(export("ply", every=16, drop_unsure=0.25) / "room.ply")
    assert len(world) == 72 * 72
    assert true_view(tour, 0).project(world)[0][:, 0].min() == pytest.approx(WIDTH / 4, abs=1)
    assert_on_surfaces(tour, world, colours)


def test_tum(export, tour):
    path = export("tum") / "room.txt"
    assert path.read_text().split("\n")[1].startswith("1305031102.000007 ")
    for number, row in enumerate(np.loadtxt(path)):
        world_from_camera = pycolmap.Rigid3d(pycolmap.Rotation3d(row[4:]), row[1:4])
        view = replace(
            true_view(tour, number), camera_from_world=world_from_camera.inverse().matrix()
        )
        assert_reprojects(tour, view, number)


def test_realestate10k_which_is_also_an_input(export, tour):
    folder = export("realestate10k")
    assert_video_reprojects(tour, folder / "room.mp4", np.loadtxt(folder / "room.txt", skiprows=1))
    (source,) = find_sources(folder)
    assert source.media.locate(source.reference().timestamps_us)[0].tolist() == list(range(16))


def test_cameractrl_and_cami2v(export, tour):
    folder, caption = export("cameractrl", ("room", HOSTILE_ID)), 'A "café", on two lines.'
    (entry,) = json.loads((folder / "annotations/train.json").read_text())
    rows = np.loadtxt(folder / entry["pose_file"], skiprows=1)
    assert_video_reprojects(tour, folder / entry["clip_path"], rows)
    assert json.loads((folder / "train_captions.json").read_text()) == {"room.mp4": [caption]}

    for part, expected in {"train": caption, "test": ""}.items():
        (name,) = (folder / f"{part}_valid_list.txt").read_text(encoding="ascii").split()
        lines = (folder / f"valid_metadata/{part}/{name}.txt").read_text("utf-8").split("\n")
        assert lines[2] == expected
        video = folder / f"video_clips/{part}/{lines[1]}.mp4"
        assert_video_reprojects(tour, video, np.loadtxt(lines[3:]))


def test_pixelsplat_which_is_also_an_input(export, tour, monkeypatch):
    monkeypatch.setattr(pixelsplat, "CHUNK_BYTES", 1000)
    folder = export("pixelsplat", (), every=5)
    index = json.loads((folder / "train/index.json").read_text())
    assert index == {"doubled": "000000.torch", "room": "000001.torch"}
    (example,) = torch.load(folder / "train" / index["room"], weights_only=True)
    assert example["timestamps"].tolist() == tour.timestamps_us[::5].tolist()
    for view, row in enumerate(example["cameras"].double().numpy()):
        image = cv2.imdecode(example["images"][view].numpy(), cv2.IMREAD_COLOR_RGB)
        assert image.shape == (360, 640, 3)
        assert_reprojects(tour, view_of_row(image, row), 5 * view, lambda p: (p - (0, 12)) * 5)
    assert [len(source.reference()) for source in find_sources(folder)] == [4, 4, 4]


@pytest.mark.parametrize(
    ("name", "cameras", "scale"),
    [
        ("cami2v", "auto", 2),
        ("cami2v", "annotated", 1),
        ("realestate10k", "auto", 1),
        ("realestate10k", "reference", 2),
    ],
)
def test_which_cameras_are_exported_is_recorded(export, tour, name, cameras, scale):
    folder = export(name, ("doubled",), cameras=cameras)
    rows = np.loadtxt(min(folder.rglob("doubled.txt")), skiprows=1)
    assert rows[:, 10::4] == pytest.approx(scale * tour.camera_from_world[:, :3, 3])
    recorded = json.loads((folder / "clips.json").read_text())["doubled"]["cameras"]
    assert recorded == {1: "estimated", 2: "reference"}[scale]


@pytest.mark.parametrize("name", ["cameractrl", "cami2v", "pixelsplat", "realestate10k"])
def test_an_unposed_clip_is_exported_for_training_at_the_loaders_scale(tour, tmp_path, name):
    unit = np.median(tour.depth)
    cameras = scale_world(tour.camera_from_world, 1 / unit)
    unposed = replace(tour, camera_from_world=cameras, depth=tour.depth / unit)
    columns = {"reference_camera_from_world": None, "reference_intrinsics": None}
    write_rows(tmp_path / "out", [tour_row(unposed, "room", scale_source="none", **columns)])
    export_clips(tmp_path / "out", folder := tmp_path / "export", ExportSettings(name))
    if name == "pixelsplat":
        rows = torch.load(folder / "train/000000.torch", weights_only=True)[0]["cameras"].numpy()
    else:
        rows = np.loadtxt(min(folder.rglob("room.txt")), skiprows=1)
    sample = load_sample(clipset.open(tmp_path / "out")[0], Window(range(16), ()), Sampling())
    assert sample["scale"] == pytest.approx(3, rel=0.05)
    scale = sample["scale"] if format_named(name).is_for_training else 1
    assert rows[:, -9::4] == pytest.approx(scale * cameras[:, :3, 3], abs=1e-5)
    assert json.loads((folder / "clips.json").read_text())["room"]["scale"] == scale


@pytest.mark.parametrize("name", [name for name in FORMATS if format_named(name).write_clip])
def test_a_clip_without_depth_and_with_a_path_for_an_id_stays_inside(export, tmp_path, name):
    folder = export(name, (HOSTILE_ID,), every=1 if format_named(name).has_video else 8)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 1 and all(path.is_relative_to(folder) for path in files)
    ((file_name, entry),) = json.loads((folder / "clips.json").read_text()).items()
    assert entry["id"] == HOSTILE_ID
    if name == "colmap":
        assert pycolmap.Reconstruction(folder / file_name / "sparse/0").num_reg_images() == 2


@given(st.sets(st.text("aA./_-+ \0é", max_size=3) | st.text(min_size=70).map("x".__add__)))
def test_file_names_are_plain_and_distinct(ids):
    names = file_names(sorted(ids)).values()
    assert len({name.casefold() for name in names}) == len(ids)
    assert all(
        name and not set(name) & set("./\\\0 ") and len(name.encode()) < 250 for name in names
    )


def test_a_folder_with_files_is_left_alone(export, tmp_path):
    (tmp_path / "room.txt").write_text("mine")
    with pytest.raises(InputError, match=r"already holds room\.txt"):
        export("tum", folder=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("ply", {"cameras": "reference"}, "agrees with the annotated cameras"),
        ("tum", {"cameras": "reference", "clips": ("room", HOSTILE_ID)}, "no reference cameras"),
        ("cami2v", {"every": 2}, "whole videos"),
        ("tum", {"clips": ("room", "a", "b")}, "no clip a, b"),
        ("ply", {"drop_unsure": 20}, "is a share"),
    ],
)
def test_a_refused_export_leaves_no_file(export, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        export(name, folder=tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_a_subset(output, tmp_path, capsys):
    write_subset(clipset.open(output).dataset, "good", ["doubled"], ["room"], {})
    main(["export", str(output), str(tmp_path), "--format", "cami2v", "--subset", "good"])
    assert "Exported 2 clips" in capsys.readouterr().out
    assert (tmp_path / "test_valid_list.txt").read_text() == "room\n"
    manifest = json.loads((tmp_path / "clips.json").read_text())
    assert (manifest["doubled"]["part"], manifest["room"]["part"]) == ("train", "test")
    with pytest.raises(SystemExit, match="among the shards"):
        main(["export", str(output), str(output / "shards/tum"), "--format", "tum"])
