from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import FreeParameters, adjust, resect, triangulate
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.projecting import CAMERA_PARAMETERS
from annotate.geometry.lens import Lens
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import project, transform_points
from tests.annotate.footage import worst_rotation

SIZE = (640, 360)
PINHOLE = Lens(SIZE, np.array(SIZE) / 2)
seeds = st.integers(0, 2**32 - 1)


def glide_past_points(rng, frame_count, noise=0.0):
    centre = np.c_[np.arange(frame_count) * 0.08, rng.normal(0, 0.03, (frame_count, 2))]
    rotation = Rotation.from_rotvec(rng.normal(0, 0.04, (frame_count, 3))).as_matrix()
    views = CameraSet(rotation, centre, np.full((frame_count, 2), 450.0), PINHOLE)
    length = centre[-1, 0] + 2
    points = rng.uniform((-1, -0.4, 0.6), (length - 1, 0.4, 1.6), (int(length * 100), 3))
    points = points[np.argsort(points[:, 0])]
    seen = project(transform_points(views.camera_from_world, points), views.intrinsics)
    frame, track = np.nonzero(((seen > 0) & (seen < 1)).all(axis=-1))
    pixels = seen[frame, track] * SIZE + rng.normal(0, noise, (len(frame), 2))
    return views, Tracks.of(frame, track, pixels, frame_count, SIZE).compact()


def shaken(views, rng):
    step = np.zeros((len(views), CAMERA_PARAMETERS))
    step[1:, :6] = rng.normal(0, 0.005, (len(views) - 1, 6))
    return views.stepped(step)


@given(seeds, st.floats(-0.3, 0.1), st.sampled_from([0, -0.05, 0.02]))
@settings(max_examples=10)
def test_derivatives_match_differences(seed, distortion, outer):
    rng = np.random.default_rng(seed)
    views, tracks = glide_past_points(rng, 4)
    landmarks = triangulate(views, tracks).landmarks
    views = replace(views, lens=Lens(SIZE, PINHOLE.principal, distortion, (0.1, 0.6), outer))
    fit, ones = Projection(views, landmarks, tracks), np.ones(len(tracks))
    camera_step = np.tile(rng.normal(0, 1e-7, CAMERA_PARAMETERS), (4, 1))
    landmark_step = rng.normal(0, 1e-7, (3, tracks.track_count))
    moved = Projection(views.stepped(camera_step), landmarks.stepped(landmark_step), tracks)
    by_camera, by_landmark = fit.jacobians(ones, np.arange(CAMERA_PARAMETERS))
    predicted = np.einsum("nip,p->in", by_camera, camera_step[0])
    predicted += np.einsum("nik,kn->in", by_landmark, landmark_step[:, tracks.track])
    np.testing.assert_allclose(moved.residuals - fit.residuals, predicted, atol=1e-8)


@given(seeds)
@settings(max_examples=10)
def test_adjustment_recovers_cameras_and_focal_length_among_bad_tracks(seed):
    rng = np.random.default_rng(seed)
    truth, tracks = glide_past_points(rng, 10, noise=0.2)
    is_bad = (tracks.track % 5 == 0)[:, None]
    tracks = replace(tracks, pixels=tracks.pixels + is_bad * rng.normal(0, 8, (len(tracks), 2)))
    start = replace(shaken(truth, rng), focal=truth.focal * 1.1)
    found = adjust(start, tracks, FreeParameters("shared")).views
    assert worst_rotation(found.camera_from_world, truth.camera_from_world) < 0.3
    assert found.focal[0, 0] == pytest.approx(450, rel=0.02)


def test_a_path_too_long_for_a_dense_system_is_adjusted():
    rng = np.random.default_rng(0)
    truth, tracks = glide_past_points(rng, 250)
    found = adjust(shaken(truth, rng), tracks, FreeParameters()).views
    assert worst_rotation(found.camera_from_world, truth.camera_from_world) < 0.05


def test_cameras_with_one_centre_id_stay_together():
    rng = np.random.default_rng(0)
    truth, tracks = glide_past_points(rng, 5)
    centre_ids = np.array([0, 1, 2, 2, 3])
    start = replace(truth, centre=truth.centre[[0, 1, 2, 2, 4]])
    found = adjust(start, tracks, FreeParameters(centre_ids=centre_ids)).views
    assert (found.centre[2] == found.centre[3]).all()
    assert (found.centre[2] != start.centre[2]).any()


@given(seeds)
@settings(max_examples=5)
def test_tracks_refine_a_prior_and_a_camera_without_them_stays_at_it(seed):
    rng = np.random.default_rng(seed)
    truth, tracks = glide_past_points(rng, 8, noise=0.2)
    prior = CameraPrior(shaken(truth, rng), rotation=0.005, centre=0.005)
    tracks = tracks.where(tracks.frame != 3)
    start, seeing = shaken(truth, rng), [0, 1, 2, 4, 5, 6, 7]
    fit = adjust(start, tracks, FreeParameters(prior=prior))
    placed = resect(Projection(start, fit.landmarks, fit.tracks), prior=prior)
    for found in (fit.views, placed.views):
        np.testing.assert_allclose(found.centre[3], prior.views.centre[3], atol=1e-4)
        np.testing.assert_allclose(found.rotation[3], prior.views.rotation[3], atol=1e-4)
        assert worst_rotation(*(each[seeing].camera_from_world for each in (found, truth))) < 0.15


def test_tracks_overrule_a_prior_that_is_far_off():
    rng = np.random.default_rng(0)
    truth, tracks = glide_past_points(rng, 8, noise=0.2)
    step = np.zeros((8, CAMERA_PARAMETERS))
    step[4, :6] = 0.2
    prior = CameraPrior(truth.stepped(step), rotation=1e-3, centre=1e-3)
    found = adjust(shaken(truth, rng), tracks, FreeParameters(prior=prior)).views
    np.testing.assert_allclose(found.centre, truth.centre, atol=2e-3)


def test_without_tracks_the_prior_stands():
    rng = np.random.default_rng(0)
    truth, tracks = glide_past_points(rng, 4)
    free = FreeParameters("shared", prior=CameraPrior(truth, 0.01, 0.01, focal=0.04))
    start = replace(shaken(truth, rng), focal=truth.focal * 1.05)
    found = adjust(start, tracks.where(tracks.frame < 0), free).views
    np.testing.assert_allclose(found.centre, truth.centre, atol=1e-4)
    np.testing.assert_allclose(found.focal, truth.focal, rtol=1e-3)


def test_a_prior_on_distances_gives_the_scale():
    truth, tracks = glide_past_points(np.random.default_rng(0), 6, noise=0.2)

    def inverse_range(tracks):
        mean = triangulate(truth, tracks).landmarks.inverse_range
        return mean, np.where(np.arange(len(mean)) % 2, 0.02 * mean, np.inf)

    start = truth.scaled(1.05)
    prior = CameraPrior(start, rotation=0.01, centre=0.1, inverse_range=inverse_range)
    found = adjust(start, tracks, FreeParameters(prior=prior)).views
    assert np.ptp(found.centre[:, 0]) == pytest.approx(np.ptp(truth.centre[:, 0]), rel=0.01)
