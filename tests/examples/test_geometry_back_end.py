"""Geometry back ends of a user's own, on a real Ray whose GPUs are logical."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate import Settings
from clipset import InputError
from clipset.room import render_tour
from eval.depth_errors import depth_errors
from jobs.cli import main

pytestmark = pytest.mark.usefixtures("ray_cluster")

EXAMPLE = "examples.geometry_back_end:load"
# A file that only the driver can import. It slides along a wall, which is `weights` away.
WALL = """
import os
import numpy as np
import annotate

def load(weights="1"):
    def network(frames, intrinsics=None):
        frames //= 2
        cameras = np.tile(np.eye(4), (len(frames), 1, 1))
        cameras[:, 0, 3] = np.arange(len(frames)) / 100
        if intrinsics is None:
            intrinsics = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        ones = np.ones((len(frames), 5, 7))
        has_gpu = bool(os.environ["CUDA_VISIBLE_DEVICES"])
        scale = 128 if weights == "pixels" else 1
        depth = ones * (1 if weights == "pixels" else float(weights))
        return annotate.Geometry(cameras, scale * intrinsics, depth, ones + has_gpu)
    return network
"""
UNCHECKED = Settings(
    geometry="own_wall:load", captioner="none", refine=False, self_check=False, gpu_gib=8
)


@pytest.fixture(scope="module")
def tour():
    return render_tour(7, 12, 96, 128, fps=10)


@pytest.fixture
def inputs(tour, tmp_path, monkeypatch):
    tour.save(tmp_path / "in", "room")
    (tmp_path / "own_wall.py").write_text(WALL)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "in"
    sys.modules.pop("own_wall", None)


def test_the_example_gets_the_known_cameras_and_passes_the_self_check(tour, inputs, tmp_path):
    options = "--geometry", EXAMPLE, "--poses", "reference", "--captioner", "none"
    main(["annotate", str(inputs), str(tmp_path / "out"), *options, "--device", "cpu"])
    (clip,) = clipset.open(tmp_path / "out")
    assert clip.provenance["geometry"] == EXAMPLE
    assert depth_errors(clip.depth(), tour.depth)["median_relative_error"] < 0.1

    with pytest.raises(InputError, match="needs --poses reference"):
        annotate.run(inputs, tmp_path / "blind", replace(UNCHECKED, geometry=EXAMPLE, device="cpu"))


def test_a_network_gets_a_gpu_its_weights_and_intrinsics_and_resumes_only_by_name(inputs, tmp_path):
    dataset, settings = tmp_path / "out", replace(UNCHECKED, geometry_weights="3")
    annotate.run(inputs, dataset, settings)
    (clip,) = clipset.open(dataset)
    np.testing.assert_array_equal(clip.intrinsics, clip.reference_intrinsics)
    np.testing.assert_allclose(clip.confidence(), np.full((12, 5, 7), 2), rtol=0.005)
    step = np.linalg.norm(clip.camera_from_world[1, :3, 3])
    np.testing.assert_allclose(clip.depth(), np.full((12, 5, 7), 300 * step), rtol=0.005)

    del sys.modules["own_wall"]
    unsaved = shutil.copytree(dataset, tmp_path / "unsaved")
    (unsaved / "meta/settings.json").unlink()
    for each in (dataset, unsaved):
        with pytest.raises(
            InputError, match=r"with --geometry own_wall:load --geometry-weights 3$"
        ):
            annotate.run(inputs, each, replace(settings, geometry="auto"))
        with pytest.raises(InputError, match="own_wall:load"):
            annotate.run(inputs, each, replace(UNCHECKED, geometry="sfm"))
    assert "own_wall" not in sys.modules
    assert annotate.run(inputs, dataset, settings).earlier_clips == 1


def test_a_wrong_convention_ends_the_run_and_blames_no_clip(inputs, tmp_path):
    with pytest.raises(InputError, match=r"^own_wall:load gave intrinsics .* in pixels"):
        annotate.run(inputs, tmp_path / "out", replace(UNCHECKED, geometry_weights="pixels"))
    assert not clipset.open(tmp_path / "out").rejected
