"""What a user's network may give, and what it is told otherwise. Ray is not started."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import annotate
from annotate import Geometry, GeometryError
from annotate.geometry.interface import ChunkTooLargeError
from clipset import InputError
from clipset.cameras import in_pixels, pinhole
from clipset.room import render_tour

TOUR = render_tour(0, 3, 12, 16)
TRUTH = Geometry(TOUR.camera_from_world, TOUR.intrinsics, TOUR.depth, np.ones_like(TOUR.depth))
own = None


@pytest.fixture
def load(monkeypatch):
    def load(loader, **options):
        monkeypatch.setitem(globals(), "own", loader)
        return annotate.load_geometry(f"{__name__}:own", **options)

    return load


def giving(found):
    return lambda: lambda frames, intrinsics: found


def test_a_torch_module_may_give_tensors_and_is_told_its_device(load):
    class Module(torch.nn.Module):
        def __init__(self, weights, device):
            super().__init__()
            assert (weights, device) == ("model.pt", "cuda" if torch.cuda.is_available() else "cpu")

        def forward(self, frames, intrinsics=None, camera_from_world=None):
            depth = torch.full((3, 4, 5), 2.0, requires_grad=True) * 1
            depth[0, 0, :3] = torch.tensor([torch.nan, torch.inf, -1])
            cameras = torch.tensor(camera_from_world[:, :3]).bfloat16()
            return Geometry(cameras, torch.tensor(intrinsics[0]), depth, torch.ones(3, 4, 5))

    found = load(Module, weights="model.pt")(TOUR.frames, TOUR.intrinsics, TOUR.camera_from_world)
    np.testing.assert_allclose(found.camera_from_world, TOUR.camera_from_world, atol=0.02)
    np.testing.assert_allclose(np.linalg.det(found.camera_from_world), 1, atol=1e-12)
    np.testing.assert_array_equal(found.intrinsics, TOUR.intrinsics)
    assert found.depth[0, 0].tolist() == (2 * found.confidence[0, 0]).tolist() == [0, 0, 0, 2, 2]


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"intrinsics": in_pixels(TOUR.intrinsics, 12, 16)}, InputError, "in pixels"),
        ({"intrinsics": pinhole(np.nan, 1.0)}, GeometryError, "intrinsics that are not finite"),
        ({"camera_from_world": TOUR.camera_from_world * np.nan}, GeometryError, "not finite"),
        ({"camera_from_world": TOUR.camera_from_world * [1, -1, 1, 1]}, InputError, "rotation"),
        ({"camera_from_world": TOUR.camera_from_world.swapaxes(1, 2)}, InputError, "rotation"),
        ({"depth": TOUR.depth[None]}, InputError, r"shape \(1, 3, 12, 16\), not \(3, h, w\)"),
        ({"depth": -TOUR.depth}, InputError, "negative depth"),
        ({"confidence": TOUR.depth[:, :4]}, InputError, r"not \(3, 12, 16\)"),
        ({"confidence": -TOUR.depth}, InputError, "negative confidence"),
    ],
)
def test_wrong_output_is_refused_with_the_cause(load, change, error, cause):
    with pytest.raises(error, match=f":own gave .*{cause}"):
        load(giving(replace(TRUTH, **change)))(TOUR.frames)


def test_a_wrong_form_is_refused_with_the_cause(load):
    with pytest.raises(InputError, match="gave a dict, not an annotate"):
        load(giving({}))(TOUR.frames)
    with pytest.raises(InputError, match=r"cannot call .*own\(weights=\.\.\.\)"):
        load(giving(TRUTH), weights="model.pt")
    for network in (None, lambda frames: TRUTH):
        with pytest.raises(InputError, match=r"cannot call network\(frames, intrinsics\)"):
            load(lambda network=network: network)
    with pytest.raises(InputError, match="no function that returns a network"):
        load(3)
    for name, cause in ("nets/own.py:load", "write own:load"), ("colmap", "vggt, sfm, MODULE"):
        with pytest.raises(InputError, match=cause):
            annotate.load_geometry(name)


def test_any_network_that_runs_out_of_memory_asks_for_shorter_chunks(load):
    def network(frames, intrinsics):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(ChunkTooLargeError, match="3 frames"):
        load(lambda: network)(TOUR.frames)


def test_back_ends_load_without_ray_or_a_video_decoder():
    program = (
        "import sys, annotate; annotate.load_geometry('sfm'); "
        "annotate.load_geometry('examples.geometry_back_end:load'); "
        "print({'ray', 'av', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
