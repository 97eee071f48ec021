import json
from dataclasses import replace

import cv2
import numpy as np
import pycolmap
import pytest

from clipset.errors import InputError
from clipset.formats.calibration_file import (
    camera_line,
    given_camera,
    parse_camera,
    read_calibration,
)
from clipset.formats.reading.calibration import ANY_SIZE, Camera

MATRIX = [[458.5, 0, 367.25], [0, 457.0, 248.0], [0, 0, 1]]
LENS = (-0.28, 0.07, 0.0002, 2e-05)
PINHOLE = Camera(458.5, 457.0, 367.75, 248.5)
SIZED = Camera(458.5, 457.0, 367.75, 248.5, (752, 480))
BARREL = Camera(458.5, 457.0, 367.75, 248.5, (752, 480), "OPENCV", LENS)
FISHEYE = Camera(458.5, 457.0, 367.75, 248.5, (752, 480), "OPENCV_FISHEYE", LENS)
NERFSTUDIO = {"fl_x": 458.5, "fl_y": 457, "cx": 367.75, "cy": 248.5, "w": 752, "h": 480}
RATIONAL = replace(PINHOLE, model="FULL_OPENCV", coefficients=(0,) * 7 + (0.5,))
SIZE, NAMED = {"width": 752, "height": 480}, {"fx": 458.5, "fy": 457, "cx": 367.25, "cy": 248}
TERMS = dict(zip(("k1", "k2", "p1", "p2"), LENS, strict=True))
FISHEYE_TERMS = dict(zip(("k1", "k2", "k3", "k4"), LENS, strict=True))
REALSENSE = {"fx": 458.5, "fy": 457, "ppx": 367.25, "ppy": 248, "model": "inverse_brown_conrady"}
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
        ("k.txt", "fx = 458.5, fy = 457\ncx: 367.25\ncy: 248", PINHOLE),
        ("k.txt", "458.5 457 367.25 248 752 480 -0.28 0.07 0.0002 2e-05", BARREL),
        (
            "k.txt",
            "458.5 0 367.25\n0 457 248\n0 0 1\n-.28 .07 2e-4 2e-5 0",
            replace(BARREL, size=None),
        ),
        ("k.json", json.dumps({"cameraMatrix": MATRIX, "distCoef": LENS} | SIZE), BARREL),
        ("k.json", json.dumps({"intrinsics": NAMED, "distortion": TERMS} | SIZE), BARREL),
        ("k.json", json.dumps(NAMED | SIZE | {"model": "fisheye", "D": LENS}), FISHEYE),
        ("k.json", json.dumps(NERFSTUDIO | {"is_fisheye": True} | FISHEYE_TERMS), FISHEYE),
        ("k.json", json.dumps(NAMED | {"k6": 0.5}), RATIONAL),
        ("realsense.json", json.dumps(REALSENSE | {"coeffs": [0] * 5}), PINHOLE),
        (
            "orb.yaml",
            "".join(f"Camera.{k}: {v}\n" for k, v in (NAMED | SIZE | TERMS).items()),
            BARREL,
        ),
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


def test_what_numpy_saves_is_read(tmp_path):
    np.save(tmp_path / "k.npy", MATRIX)
    np.savez(tmp_path / "k.npz", mtx=MATRIX, dist=[LENS], image_size=(752, 480))
    assert (given_camera(tmp_path / "k.npy"), given_camera(tmp_path / "k.npz")) == (PINHOLE, BARREL)


@pytest.mark.parametrize("form", ["{} {} {} {}", "[{}, {}, {}, {}]", "fx={} fy={} cx={} cy={}"])
def test_numbers_may_be_typed(form):
    assert given_camera(form.format(*NAMED.values())) == PINHOLE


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
        ("k.csv", "fx,fy,cx,cy,k1\n500,500,320,240,(0.28)", "in brackets"),
        ("k.csv", "fx,fy,cx,cy,k1\n500,500,320,240,", "5 names and 4 numbers"),
        ("k.txt", "fx=500 fy=500 cx=320 cy=240\nfx=600", "a name twice"),
        ("k.txt", "fx=500 fy=500 cx=320 cy=240\nD: -0.3 0.1", "0.1 has no name"),
        ("k.json", json.dumps(NAMED | {"RadialDistortion": [-0.3, 0.1]}), "not understood"),
        ("k.json", json.dumps(NERFSTUDIO | {"camera_model": "EQUIRECTANGULAR"}), "not supported"),
        ("k.json", json.dumps(REALSENSE | {"coeffs": [0.1, 0, 0, 0, 0]}), "not supported"),
        ("k.npz", "", "holds no calibration"),
        ("k.yaml", "a: [", "not YAML"),
        ("k.yaml", ROS.replace("plumb_bob", "double_sphere"), "double_sphere"),
    ],
)
def test_a_file_that_is_no_calibration_is_named_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_calibration(tmp_path / name)
