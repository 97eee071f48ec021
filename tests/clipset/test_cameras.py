import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset import cameras
from clipset.images import resize_and_crop
from clipset.sim3 import Sim3, fit_sim3

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_cameras(rng, count=5):
    return cameras.rigid(Rotation.random(count, rng=rng).as_matrix(), rng.normal(0, 5, (count, 3)))


def random_sim3(rng):
    return Sim3(np.exp(rng.normal(0, 2)), Rotation.random(rng=rng).as_matrix(), rng.normal(0, 9, 3))


@given(generators)
def test_a_camera_sees_its_centre_at_the_origin(rng):
    path = random_cameras(rng)
    np.testing.assert_allclose(cameras.invert(path), np.linalg.inv(path), atol=1e-12)
    seen = cameras.transform_points(path, cameras.centres(path)[:, None])
    np.testing.assert_allclose(seen, 0, atol=1e-12)


@given(generators)
def test_turning_on_the_spot_far_from_the_origin_covers_no_distance(rng):
    world_from_camera = cameras.rigid(Rotation.random(9, rng=rng).as_matrix(), np.full(3, 100.0))
    assert cameras.arc_length(cameras.centres(cameras.invert(world_from_camera))) < 1e-10


@given(generators)
def test_depth_lifted_to_the_world_projects_back_to_its_pixels(rng):
    camera, intrinsics = random_cameras(rng)[0], cameras.pinhole(*rng.uniform(0.3, 1.5, 4))
    depth = rng.uniform(0.1, 50, (3, 4))
    seen = cameras.transform_points(camera, cameras.depth_to_world(depth, intrinsics, camera))
    np.testing.assert_allclose(seen[..., 2], depth)
    np.testing.assert_allclose(cameras.project(seen, intrinsics), cameras.pixel_centres(3, 4))


@given(generators, st.floats(-9, np.log10(np.pi)))
def test_rotation_angle_is_accurate_from_tiny_to_half_turns(rng, exponent):
    axis = Rotation.random(rng=rng).apply([1, 0, 0])
    rotation = Rotation.from_rotvec(axis * 10**exponent).as_matrix()
    np.testing.assert_allclose(cameras.rotation_angle(rotation), 10**exponent, rtol=1e-6)


@given(generators, st.booleans())
def test_a_known_similarity_is_recovered(rng, is_flat):
    truth, points = random_sim3(rng), rng.normal(size=(20, 3)) * (1, 1, not is_flat)
    targets, weights = truth.move_points(points), rng.uniform(0.1, 1, 20)
    targets[0], weights[0] = 1e3, 0
    found = fit_sim3(points, targets, weights)
    np.testing.assert_allclose(found.scale, truth.scale)
    np.testing.assert_allclose(found.rotation, truth.rotation, atol=1e-8)
    np.testing.assert_allclose(found.translation, truth.translation, atol=1e-7)


@given(generators)
def test_moved_cameras_see_moved_points_as_before_but_scaled(rng):
    move, path, points = random_sim3(rng), random_cameras(rng), rng.normal(size=(7, 3))
    after = cameras.transform_points(move.move_cameras(path), move.move_points(points))
    np.testing.assert_allclose(
        after, move.scale * cameras.transform_points(path, points), atol=1e-8
    )


@given(st.tuples(*[st.integers(24, 90)] * 4))
def test_cropped_pixels_keep_their_rays(sizes):
    old_height, old_width, height, width = sizes
    intrinsics = cameras.pinhole(0.7, 0.9, 0.45, 0.55)

    def rays(intrinsics, height, width):
        points = cameras.pixel_centres(height, width)
        return cameras.unproject(points, np.ones((height, width)), intrinsics).astype(np.float32)

    images = rays(intrinsics, old_height, old_width)[None]
    (image,), cropped = resize_and_crop(images, intrinsics, height, width)
    error = (image - rays(cropped, height, width))[8:-8, 8:-8]
    assert np.abs(error).max() < 0.35 / (0.7 * min(old_height, old_width))


@given(generators)
def test_rays_and_projection_matrices_agree_with_unprojected_points(rng):
    path, intrinsics = random_cameras(rng), cameras.pinhole(*rng.uniform(0.3, 1, (4, 5)))
    image_points, depth = rng.random((7, 2)), rng.uniform(0.1, 9, (5, 7))
    homogeneous = np.c_[image_points, np.ones(7)]
    points = cameras.unproject_to_world(image_points, depth, intrinsics, path)
    rays = cameras.ray_directions(image_points, intrinsics, path)
    along_rays = cameras.centres(path)[:, None] + rays * depth[..., None]
    np.testing.assert_allclose(along_rays, points, atol=1e-9)
    np.testing.assert_allclose(
        homogeneous @ cameras.ray_matrix(path, intrinsics).mT, rays, atol=1e-9
    )
    projected = cameras.transform_points(cameras.projection_matrix(path, intrinsics), points)
    np.testing.assert_allclose(projected, homogeneous * depth[..., None], atol=1e-9)
