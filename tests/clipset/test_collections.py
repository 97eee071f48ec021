"""Posed photographs as they come from cameras: on their side, and of several sizes and shapes."""

import json
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import ExifTags, Image

from clipset.cameras import project, transform_points
from clipset.formats.reading import find_sources
from clipset.formats.reading.calibration import CAMERA_MODELS, colmap_camera
from clipset.formats.reading.upright import turned
from clipset.formats.reading.views import View
from clipset.room import render_tour
from tests.annotate.plans import plan
from tests.clipset import scene_layouts as layouts


@pytest.fixture(scope="module")
def tour():
    return render_tour(3, 9, 48, 64, fps=15)


def tag(path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.open(path).copy().save(path, exif=exif)


def seen(cameras, intrinsics, points):
    return project(transform_points(cameras, points), intrinsics)


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (8, 3)])
def test_portraits_are_turned_upright_with_their_cameras(tour, tmp_path, orientation, turns):
    tour = replace(
        tour, intrinsics=tour.intrinsics + np.array([[0, 0, 0.05], [0, 0, 0], [0, 0, 0]])
    )
    layouts.transforms(tour, tmp_path / "a")
    portraits = [1, 4, 6]
    for number in portraits:
        tag(tmp_path / f"a/images/frame_{number + 1:05d}.png", orientation)
    wide, tall = plan(*find_sources(tmp_path))
    assert (wide.id, tall.id, wide.unposed_frames + tall.unposed_frames) == ("a_0", "a_5", 1)
    assert np.array_equal(wide.decode(range(5)), tour.frames[[0, 3, 5, 7, 8]])
    assert np.array_equal(tall.decode(range(3)), np.rot90(tour.frames[portraits], -turns, (1, 2)))
    depth = tall.recording.sensor.depth(tall.source_frames[0])
    assert depth == pytest.approx(np.rot90(tour.depth[1], -turns), abs=6e-4)
    points = np.random.default_rng(0).normal(size=(5, 3))
    expected = seen(tour.camera_from_world[portraits], tour.intrinsics[portraits], points)
    for _ in range(turns):
        expected = np.stack([1 - expected[..., 1], expected[..., 0]], axis=-1)
    found = seen(tall.reference.camera_from_world, tall.intrinsics, points)
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_camera_that_describes_the_upright_picture_is_left_as_it_is(tour, tmp_path):
    layouts.colmap(tour, tmp_path)
    for file in (tmp_path / "images").iterdir():
        Image.open(file).rotate(90, expand=True).save(file)
        tag(file, 6)
    (clip,) = plan(*find_sources(tmp_path))
    assert np.array_equal(clip.decode(range(8)), layouts.posed(tour.frames))
    assert clip.reference.camera_from_world == pytest.approx(layouts.posed(tour.camera_from_world))


@pytest.mark.parametrize("model", CAMERA_MODELS)
def test_every_lens_turns_with_its_picture(model):
    form = CAMERA_MODELS[model]
    lens = 0.01 * np.arange(1, form.coefficient_count + 1)
    camera = colmap_camera(model, (64, 48), [*(50, 55)[: form.focal_count], 30, 25, *lens], "")

    def pixel(view):
        c = view.camera
        parameters = [*(c.fx, c.fy)[: form.focal_count], c.cx, c.cy, *c.coefficients]
        known = pycolmap.Camera(model=model, width=1, height=1, params=parameters)
        return known.img_from_cam(np.array([[0.3, -0.2, 1]]) @ view.camera_from_world[:3, :3].T)[0]

    x, y = pixel(view := View(None, np.eye(4), camera))
    assert pixel(turned(view, 1)) == pytest.approx([48 - y, x])


def test_other_sizes_join_the_clip_and_a_lone_shape_is_counted(tour, tmp_path):
    content = layouts.transforms(tour, tmp_path)
    larger, cropped = content["frames"][:2]
    larger |= {key: 2 * content[key] for key in ("w", "h", "fl_x", "fl_y", "cx", "cy")}
    Image.open(file := tmp_path / larger["file_path"]).resize((128, 96)).save(file)
    cropped["w"] = 48
    Image.open(file := tmp_path / cropped["file_path"]).crop((0, 0, 48, 48)).save(file)
    layouts.put(tmp_path / "transforms.json", json.dumps(content))
    (clip,) = plan(*find_sources(tmp_path))
    assert (clip.source_frames.tolist(), clip.unposed_frames) == ([0, 1, 3, 4, 5, 6, 8], 2)
    assert np.abs(clip.decode([6])[0].astype(int) - tour.frames[8]).mean() < 4
    assert clip.intrinsics == pytest.approx(tour.intrinsics[:7])
