import sys
from dataclasses import replace
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from clipset.support.compiling import compiled
from models.cache3d.gaussians import Gaussians
from models.cache3d.splatting import splat
from models.cache3d.splatting.gsplat_build import has_gsplat
from models.cache3d.splatting.on_cuda import splat_with_gsplat
from tests.cuda.machine import pretended_gpu
from tests.models.splats import plain_splat, random_camera, random_gaussians


def as_image(splatted):
    return torch.cat(splatted, dim=1).permute(0, 2, 3, 1).cpu().numpy()


def assert_same_picture(ours, expected):
    """Rounding may put a rare splat on the other side of the least alpha, 1/255."""
    errors = np.abs(ours - expected) / np.maximum(1, expected.max(axis=(-3, -2), keepdims=True))
    assert errors.max() < 0.01
    assert (errors > 2e-4).any(axis=-1).sum() <= 2


@given(
    seed=st.integers(0, 10**6),
    degree=st.integers(0, 4),
    height=st.integers(1, 50),
    width=st.integers(1, 50),
    blur=st.sampled_from([0.05, 0.3]),
)
def test_tiles_agree_with_the_equations_at_every_pixel(seed, degree, height, width, blur):
    gaussians, camera = random_gaussians(seed, 80, degree), random_camera(seed, height, width)
    expected = plain_splat(
        gaussians, camera.camera_from_world, camera.pixel_intrinsics, height, width, blur
    )
    assert_same_picture(as_image(splat(gaussians, [camera], blur))[0], expected)


def test_threads_draw_the_same_frames_in_the_same_order():
    gaussians = random_gaussians(0, 12_000, degree=1)
    cameras = [random_camera(seed, 20, 24) for seed in range(5)]
    one_by_one = np.concatenate([as_image(splat(gaussians, [camera])) for camera in cameras])
    torch.set_num_threads(3)
    assert np.array_equal(as_image(splat(gaussians, cameras)), one_by_one)


@pytest.mark.parametrize("field", ["means", "covariances", "opacities"])
@pytest.mark.parametrize("value", [np.nan, -np.inf, -1e38])
def test_a_broken_gaussian_is_left_out(field, value):
    gaussians, cameras = random_gaussians(1, 40, degree=0), [random_camera(1, 20, 24)]
    getattr(gaussians, field)[:20] = value
    sound = Gaussians(*(each[20:] for each in vars(gaussians).values()))
    assert np.array_equal(as_image(splat(gaussians, cameras)), as_image(splat(sound, cameras)))


def test_no_gaussians_give_a_clear_frame():
    assert not as_image(splat(random_gaussians(0, 0, 2), [random_camera(0, 5, 7)])).any()


def test_gsplat_is_not_given_an_empty_scene(monkeypatch):
    monkeypatch.setattr("models.cache3d.splatting.has_gsplat", lambda: True)
    monkeypatch.setitem(sys.modules, "gsplat", None)
    with pretended_gpu():
        empty = Gaussians(*(each.to("cuda") for each in vars(random_gaussians(0, 0, 2)).values()))
        drawn = splat(empty, [random_camera(0, 5, 7)])
        assert drawn.opacity.is_cuda
        assert not as_image(drawn).any()


@pytest.mark.parametrize("shape", [(4, 3, 5), (4, 3, 36), (4, 4, 3), (3, 3, 4)])
def test_harmonics_of_another_shape_are_refused(shape):
    with pytest.raises(ValueError, match="degree of 0 to 4"):
        replace(random_gaussians(0, 4, degree=1), harmonics=torch.zeros(shape))


def test_gsplat_is_asked_for_the_same_picture(monkeypatch):
    def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, **rest):
        """The layouts of gsplat 1.5.3's function, drawn by the plain equations."""
        assert colors.shape == (len(means), (rest["sh_degree"] + 1) ** 2, 3)
        assert (rest["render_mode"], rest["near_plane"]) == ("RGB+D", 0.01)
        scene = Gaussians(means, rest["covars"], opacities, colors.transpose(1, 2))
        cameras = zip(viewmats.double().numpy(), Ks.double().numpy(), strict=True)
        images = [plain_splat(scene, *each, height, width, rest["eps2d"]) for each in cameras]
        return *torch.tensor(np.stack(images)).split([4, 1], dim=-1), {}

    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization))
    gaussians = random_gaussians(2, 80, degree=3)
    cameras = [random_camera(seed, 20, 35) for seed in range(2)]
    assert_same_picture(
        as_image(splat_with_gsplat(gaussians, cameras, 0.1)),
        as_image(splat(gaussians, cameras, 0.1)),
    )


def test_loops_compile_where_no_folder_can_keep_them():
    # Like a read-only install, a function without a file leaves numba nowhere to write.
    double = eval("lambda x: 2 * x")
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert compiled(double)(3) == 6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gsplat_on_a_gpu_agrees_with_the_cpu():
    if not has_gsplat():
        pytest.skip("needs gsplat and the CUDA toolkit")
    gaussians = random_gaussians(3, 500, degree=4)
    cameras = [random_camera(seed, 40, 70) for seed in range(3)]
    on_gpu = splat(Gaussians(*(each.cuda() for each in vars(gaussians).values())), cameras)
    assert on_gpu.colours.is_cuda
    assert np.abs(as_image(on_gpu) - as_image(splat(gaussians, cameras))).mean() < 1e-3
