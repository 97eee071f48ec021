import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from annotate.geometry.lens import Lens
from clipset.cameras import pixel_centres

lenses = st.builds(
    lambda distortion, off_centre: Lens((160, 90), np.array([80, 45]) + off_centre, distortion),
    st.floats(-0.45, -1e-6) | st.floats(0.02, 0.15),
    st.floats(-5, 5),
)


@given(lenses)
def test_undistorted_images_and_points_agree_and_have_no_border(lens):
    ramps = pixel_centres(180, 320).astype(np.float32)
    sources = lens.undistort(ramps[None])[0]
    landed = lens.undistort_points(sources.reshape(-1, 2) * lens.size)
    assert np.abs(landed - ramps.reshape(-1, 2)).max() < 0.003


@given(lenses)
def test_no_more_is_cropped_than_must_be(lens):
    sources = lens.undistort(pixel_centres(180, 320).astype(np.float32)[None])
    assert np.minimum(sources, 1 - sources).min() < 0.01


@given(lenses)
def test_depth_is_not_blended(lens):
    depth = np.random.default_rng(0).choice(np.float32([0, 1, 7]), (2, 45, 80))
    assert set(np.unique(lens.undistort(depth, nearest=True))) == {0, 1, 7}


def test_a_pinhole_leaves_images_alone():
    images = np.zeros((1, 9, 16, 3), np.uint8)
    assert Lens((16, 9), np.array([8, 4.5])).undistort(images) is images


@given(st.floats(-0.9, -0.15), st.floats(-0.1, 0.05))
def test_a_wide_lens_is_rectified_without_a_border(distortion, outer):
    lens = Lens((160, 90), np.array([80, 45]), distortion, outer_distortion=outer)
    ramps = pixel_centres(180, 320).astype(np.float32)
    sources = lens.undistort(ramps[None])[0]
    landed = lens.undistort_points(sources.reshape(-1, 2) * lens.size)
    assert np.abs(landed - ramps.reshape(-1, 2)).max() < 0.003


@given(st.floats(1e-4, 0.019))
def test_what_an_earlier_rectification_has_left_is_not_resampled(distortion):
    lens, images = Lens((640, 192), np.array([320, 96]), distortion), np.zeros((1, 9, 16, 3))
    offsets = (pixel_centres(24, 80) - 0.5) * lens.size
    misses = lens.undistort_offsets(offsets) * lens.magnification - offsets
    assert lens.undistort(images) is images
    assert np.sqrt(np.square(misses).sum(axis=-1).mean()) < 1
