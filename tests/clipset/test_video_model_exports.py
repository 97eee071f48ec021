"""The exports for video models, read as their consumers do; and every export, read back."""

# ruff: noqa: F811 (the fixtures are imported)

import io
import json
import zipfile
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

import clipset
from clipset.cameras import depth_to_world
from clipset.formats import FORMATS, READ_ONLY, format_named, gen3c
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.finding import survey
from clipset.formats.writing.run import export_clips
from clipset.formats.writing.settings import ExportSettings
from clipset.room.dataset import tour_row, write_rows
from clipset.video import frame_times_us, read_video
from tests.clipset.test_exports import (  # noqa: F401
    CAPTION,
    HEIGHT,
    WIDTH,
    View,
    assert_on_surfaces,
    assert_reprojects,
    export,
    output,
    tour,
    view_of_row,
)

# Where each export puts the room's pixels, counted from the outer corner of the first.
EXPORTED_FROM_TRUE = {
    "colmap": lambda pixels: pixels,
    "nerfstudio": lambda pixels: pixels,
    "realestate10k": lambda pixels: pixels,
    "cameractrl": lambda pixels: pixels,
    "vipe": lambda pixels: pixels,
    "pixelsplat": lambda pixels: (pixels - (0, 12)) * 5,
    "videox-fun": lambda pixels: pixels - (0, 12),
    "gen3c": lambda pixels: (pixels - (0, 16)) * 2,
}


def opencv_view(image, matrix, camera_from_world):
    return View(image, np.add(matrix, [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]), camera_from_world)


def assert_depth_is_true(tour, view, depth):
    lens = view.pixel_from_camera / [[depth.shape[1]], [depth.shape[0]], [1]]
    world = depth_to_world(depth.astype(float), lens, view.camera_from_world)
    assert_on_surfaces(tour, world.reshape(-1, 3), view.image.reshape(-1, 3))


def test_the_help_offers_the_formats_that_can_be_written():
    assert {name for name in FORMATS if not format_named(name).write_clip} == READ_ONLY


def test_videox_fun_is_cropped_to_the_shape_that_its_loader_assumes(export, tour):
    folder = export("videox-fun")
    (entry,) = json.loads((folder / "train.json").read_text())
    assert (entry["type"], entry["text"]) == ("video", CAPTION)
    frames = read_video(folder / entry["file_path"])
    assert frames.shape[2] / frames.shape[1] == 1280 / 720
    lines = (folder / entry["control_file_path"]).read_text().splitlines()[1:]
    for number, (frame, line) in enumerate(zip(frames, lines, strict=True)):
        view = view_of_row(frame, np.array(line.split(" "), float)[1:])
        assert_reprojects(tour, view, number, EXPORTED_FROM_TRUE["videox-fun"])


@pytest.mark.parametrize(
    ("length", "stretches"),
    [
        (18, {"room": [*range(16), 15, 15]}),
        (16, {"room": range(16)}),
        (6, {"room": range(6), "room+6": range(6, 12), "room+10": range(10, 16)}),
    ],
)
def test_gen3c_gets_stretches_of_one_length(export, tour, monkeypatch, length, stretches):
    monkeypatch.setattr(gen3c, "FRAMES", length)
    folder = export("gen3c")
    assert {each.name for each in folder.iterdir() if each.is_dir()} == stretches.keys()
    for name, numbers in stretches.items():
        frames, cameras = (
            read_video(folder / name / "rgb.mp4"),
            np.load(folder / name / "camera.npz"),
        )
        depth, mask = (np.load(folder / name / f"{key}.npz")[key] for key in ("depth", "mask"))
        assert frames.shape[:3] == depth.shape == (length, *gen3c.SIZE)
        assert np.array_equal(mask, depth > 0)
        views = list(map(opencv_view, frames, cameras["intrinsics"], cameras["w2c"]))
        for view, number in zip(views, numbers, strict=True):
            assert_reprojects(tour, view, number, EXPORTED_FROM_TRUE["gen3c"])
        assert_depth_is_true(tour, views[-1], depth[-1])


def test_vipe(export, tour):
    folder = export("vipe")
    poses, lenses = (np.load(folder / kind / "room.npz") for kind in ("pose", "intrinsics"))
    assert poses["inds"].tolist() == lenses["inds"].tolist() == list(range(16))
    capture = cv2.VideoCapture(str(folder / "rgb/room.mp4"))
    for number, (fx, fy, cx, cy) in enumerate(lenses["data"]):
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        view = opencv_view(
            capture.read()[1][..., ::-1], matrix, np.linalg.inv(poses["data"][number])
        )
        assert_reprojects(tour, view, number)
    image = zipfile.ZipFile(folder / "depth/room.zip").read("00015.exr")
    assert image.count(b"chlist\0\x13\0\0\0Z\0") == 1
    # FFmpeg decodes one channel only if it is named Y.
    with av.open(io.BytesIO(image.replace(b"\0Z\0", b"\0Y\0", 1))) as container:
        frame = next(container.decode())
    assert frame.format.name == "grayf16le"
    depth = np.frombuffer(frame.planes[0], "<f2").reshape(HEIGHT, -1)[:, :WIDTH]
    assert_depth_is_true(tour, view, depth)


def test_vipe_gets_a_constant_frame_rate_and_the_very_same_frames(tour, tmp_path):
    uneven = replace(tour, timestamps_us=np.cumsum([100_000, 90_000, 100_000, 400_000] * 4))
    write_rows(tmp_path / "dataset", [tour_row(uneven, "room")])
    export_clips(tmp_path / "dataset", tmp_path / "vipe", ExportSettings("vipe"))
    (stored := tmp_path / "stored.mp4").write_bytes(
        clipset.open(tmp_path / "dataset")[0].blob("video")
    )
    video = tmp_path / "vipe/rgb/room.mp4"
    assert frame_times_us(video).tolist() == list(range(0, 1_600_000, 100_000))
    assert np.array_equal(read_video(video), read_video(stored))


@pytest.mark.parametrize("name", EXPORTED_FROM_TRUE)
def test_an_export_reads_back_to_the_same_cameras(export, tour, monkeypatch, name):
    monkeypatch.setattr(gen3c, "FRAMES", 16)
    found = survey(export(name, max_points=100))
    (source,) = found.sources
    assert (source.fault, found.passed_over) == (None, {})
    reference = source.reference()
    frames = list(source.media.read(source.media.locate(reference.timestamps_us)[1], None))
    assert (len(frames), reference.is_in_metres) == (16, False)
    if isinstance(reference, Trajectory):
        matrices = reference.intrinsics * [[frames[0].shape[1]], [frames[0].shape[0]], [1]]
    else:
        cameras = source.calibration().cameras
        matrices = np.array([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in cameras])
    for number, view in enumerate(map(View, frames, matrices, reference.camera_from_world)):
        assert_reprojects(tour, view, number, EXPORTED_FROM_TRUE[name])
    if name == "nerfstudio":
        depth = cv2.resize(source.sensor_depth().depth(3), (WIDTH, HEIGHT))
        assert np.median(abs(depth / tour.depth[3] - 1)) < 0.005
