import json

import cv2
import numpy as np
import pycolmap
import pytest

from clipset.errors import InputError
from clipset.formats.calibration_file import camera_line, parse_camera, read_calibration
from clipset.formats.reading.calibration import ANY_SIZE, Camera

MATRIX = [[458.5, 0, 367.25], [0, 457.0, 248.0], [0, 0, 1]]
LENS = (-0.28, 0.07, 0.0002, 2e-05)
PINHOLE = Camera(458.5, 457.0, 367.75, 248.5)
SIZED = Camera(458.5, 457.0, 367.75, 248.5, (752, 480))
BARREL = Camera(458.5, 457.0, 367.75, 248.5, (752, 480), "OPENCV", LENS)
FISHEYE = Camera(458.5, 457.0, 367.75, 248.5, (752, 480), "OPENCV_FISHEYE", LENS)
NERFSTUDIO = {"fl_x": 458.5, "fl_y": 457, "cx": 367.75, "cy": 248.5, "w": 752, "h": 480}
ROS = """image_width: 752
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [458.5, 0, 367.25, 0, 457, 248, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.28, 0.07, 0.0002, 2e-05, 0]}
"""
KALIBR = """cam0:
  intrinsics: [458.5, 457, 367.25, 248]
  distortion_model: equidistant
  distortion_coeffs: [-0.28, 0.07, 0.0002, 2e-05]
  resolution: [752, 480]
"""


@pytest.mark.parametrize(
    ("name", "text", "camera"),
    [
        ("k.txt", "458.5 0 367.25\n0 457 248\n0 0 1\n", PINHOLE),
        ("k.csv", "\ufeff458.5, 0.0, 367.25\r\n0.0, 457, 248\r\n0.0, 0.0, 1.0", PINHOLE),
        ("k.txt", "458.5 0 367.25 0\n0 457 248 0\n0 0 1 0\n0 0 0 1", PINHOLE),
        ("k.txt", "# fx fy cx cy\n458.5 457 367.25 248", PINHOLE),
        ("k.csv", "width,height,fx,fy,cx,cy\n752,480,458.5,457,367.25,248\n", SIZED),
        ("k.txt", "0.5 0.75 0.5 0.25", Camera(0.5, 0.75, 0.5, 0.25, ANY_SIZE)),
        ("cameras.txt", "# a\n1 OPENCV 752 480 458.5 457 367.75 248.5 -.28 .07 2e-4 2e-5", BARREL),
        ("k.json", json.dumps(MATRIX), PINHOLE),
        ("k.json", json.dumps({"K": MATRIX, "dist": [LENS], "width": 752, "height": 480}), BARREL),
        ("k.json", json.dumps({"intrinsic_matrix": np.ravel(MATRIX, "F").tolist()}), PINHOLE),
        ("transforms.json", json.dumps(NERFSTUDIO), SIZED),
        ("ros.yaml", ROS, BARREL),
        ("camchain.yaml", KALIBR, FISHEYE),
    ],
)
def test_each_form_gives_its_camera(tmp_path, name, text, camera):
    (tmp_path / name).write_text(text, newline="")
    assert list(read_calibration(tmp_path / name).cameras) == [camera]
    assert parse_camera(camera_line(camera), "") == camera


@pytest.mark.parametrize("name", ["a.yml", "a.xml", "a.json"])
def test_what_opencv_writes_is_read(tmp_path, name):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 752)
    storage.write("image_height", 480)
    storage.write("camera_matrix", np.array(MATRIX))
    storage.write("distortion_coefficients", np.array([[*LENS, 0]]).T)
    storage.release()
    assert list(read_calibration(tmp_path / name).cameras) == [BARREL]


def test_what_colmap_writes_is_read(tmp_path):
    model, numbers = pycolmap.Reconstruction(), [458.5, 457, 367.75, 248.5, *LENS]
    model.add_camera(
        pycolmap.Camera(camera_id=1, model="OPENCV", width=752, height=480, params=numbers)
    )
    model.write_binary(tmp_path)
    model.write_text(tmp_path)
    for name in "cameras.bin", "cameras.txt":
        assert list(read_calibration(tmp_path / name).cameras) == [BARREL]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("k.txt", "", "holds no calibration"),
        ("k.txt", "500 320 240", "holds no calibration"),
        ("k.csv", "458,5;457,5;367,2;248,1", "decimal commas"),
        ("k.csv", "458,0,367\n,457,248\n0,0,1", "rows differ in length"),
        ("k.csv", "458,N/A,367,248", "N/A"),
        ("k.txt", "nan 500 320 240", "NaN"),
        ("k.txt", "-500 500 320 240", "not positive"),
        ("k.txt", "1 PINHOLE 64 48 50 50 32 24\n2 PINHOLE 64 48 60 60 32 24", "2 different"),
        ("k.txt", "1 RADIAL 64 48 50 32 24", "5 parameters"),
        ("k.json", '{"fx": 500}', "holds no calibration"),
        ("k.yaml", "a: [", "not YAML"),
        ("k.yaml", ROS.replace("plumb_bob", "double_sphere"), "double_sphere"),
    ],
)
def test_a_file_that_is_no_calibration_is_named_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_calibration(tmp_path / name)
