"""Choosing a lens, and saying how sure the cameras are, on tracks whose truth is exact."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import FreeParameters, adjust, triangulate
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.rivals import necker_reversal
from annotate.geometry.bundle.selection import select_lens_model
from annotate.geometry.bundle.uncertainty import (
    check_certainty,
    uncertainty_flags,
    uncertainty_scores,
)
from annotate.geometry.interface import GeometryError
from annotate.geometry.lens import Lens
from annotate.geometry.reference_check import ReferenceMismatchError, check_reference
from annotate.geometry.tracking.table import Tracks
from clipset.formats.pose_file import Trajectory
from eval.pose_errors import pair_accuracy
from tests.annotate.footage import worst_rotation

SIZE = (480, 270)
PINHOLE = Lens(SIZE, np.array(SIZE) / 2)
UNKNOWN = FreeParameters("shared")
seeds = st.integers(0, 2**32 - 1)


def walk(rng, count=10, turn=0.05, step=0.04, focal=(330.0, 330.0), lens=PINHOLE):
    time = np.arange(count)[:, None]
    turns = turn * (time * [0, 0.5, 0] + rng.normal(0, 1, (count, 3)))
    centre = step * time * [1, 0, 0.7]
    return CameraSet(
        Rotation.from_rotvec(turns).as_matrix(), centre, np.tile(focal, (count, 1)), lens
    )


def filmed(views, rng, noise=0.1, count=400, bend=None):
    """Tracks of points that are spread over the middle frame. `bend` stands in for the lens."""
    middle, lens = len(views) // 2, views.lens
    offsets = lens.undistort_offsets(rng.uniform(0, SIZE, (count, 2)) - lens.principal)
    rays = np.c_[offsets / views.focal[middle], np.ones(count)] @ views.rotation[middle]
    distances = rng.uniform(0.8, 2.5, (count, 1)) / np.linalg.norm(rays, axis=1, keepdims=True)
    points = views.centre[middle] + rays * distances
    seen = (points - views.centre[:, None]) @ views.rotation.transpose(0, 2, 1)
    offsets = seen[..., :2] / seen[..., 2:] * views.focal[:, None]
    pixels = (bend or lens.distort_offsets)(offsets) + lens.principal
    frame, track = np.nonzero(((pixels > 0) & (pixels < SIZE)).all(axis=-1) & (seen[..., 2] > 0))
    pixels = pixels[frame, track] + rng.normal(0, noise, (len(frame), 2))
    return Tracks.of(frame, track, pixels, len(views), SIZE).compact()


def as_plain(views):
    return replace(views, focal=np.full_like(views.focal, 0.7 * SIZE[0]), lens=PINHOLE)


@given(seeds, st.floats(0.1, 0.3), st.sampled_from([(1, 0), (-1, 0), (1, -1), (0, 1)]))
@settings(max_examples=6)
def test_an_off_centre_crop_is_no_zoom_and_no_distortion(seed, offset, towards):
    rng = np.random.default_rng(seed)
    principal = PINHOLE.principal + np.multiply(towards, offset) * SIZE
    truth = walk(rng, lens=Lens(SIZE, principal))
    found = select_lens_model(as_plain(truth), UNKNOWN, filmed(truth, rng))
    assert found.free.focal == "shared"
    assert not found.views.lens.needs_rectifying
    np.testing.assert_allclose(found.views.lens.principal, principal, atol=3)
    assert worst_rotation(found.views.camera_from_world, truth.camera_from_world) < 0.2


@given(seeds, st.sampled_from([0.56, 0.75, 1.33]))
@settings(max_examples=4)
def test_stretched_footage_gets_a_focal_length_for_each_axis(seed, aspect):
    rng = np.random.default_rng(seed)
    truth = walk(rng, focal=(330, 330 * aspect))
    found = select_lens_model(as_plain(truth), UNKNOWN, filmed(truth, rng)).views
    np.testing.assert_allclose(found.focal, truth.focal, rtol=0.02)
    np.testing.assert_array_equal(found.lens.principal, PINHOLE.principal)


def test_given_intrinsics_of_the_wrong_shape_are_corrected():
    rng = np.random.default_rng(0)
    truth = walk(rng)
    given = replace(truth, focal=truth.focal * (1, SIZE[1] / SIZE[0]))
    found = select_lens_model(given, FreeParameters(), filmed(truth, rng)).views
    np.testing.assert_allclose(found.focal, truth.focal, rtol=0.01)


@given(seeds)
@settings(max_examples=4)
def test_a_plain_lens_stays_plain(seed):
    rng = np.random.default_rng(seed)
    truth = walk(rng)
    found = select_lens_model(as_plain(truth), UNKNOWN, filmed(truth, rng))
    assert not (found.free.principal or found.free.aspect or found.views.lens.needs_rectifying)


def test_a_zoom_does_not_turn_a_path_round():
    rng = np.random.default_rng(0)
    truth = walk(rng, turn=0.01, step=0.015)
    truth = replace(truth, focal=truth.focal * np.geomspace(1.2, 0.8, 10)[:, None])
    tracks = filmed(truth, rng)
    backwards = necker_reversal(triangulate(truth, tracks), can_zoom=True)
    found = select_lens_model(as_plain(backwards), UNKNOWN, tracks, hint=backwards).views
    assert pair_accuracy(found.camera_from_world, truth.camera_from_world)["rta_15"] == 100


def test_a_fisheye_of_150_degrees_is_fitted():
    rng = np.random.default_rng(0)
    focal = PINHOLE.half_diagonal / np.radians(75)

    def equidistant(offsets):
        slope = np.linalg.norm(offsets, axis=-1, keepdims=True) / focal
        return offsets * np.arctan(slope) / slope

    truth = walk(rng, focal=(focal, focal), lens=replace(PINHOLE, distortion=-0.65))
    found = select_lens_model(as_plain(truth), UNKNOWN, filmed(truth, rng, bend=equidistant)).views
    offsets = rng.uniform(0, SIZE, (100, 2)) - PINHOLE.principal
    slopes = found.lens.undistort_offsets(offsets) / found.focal[0]
    assert np.abs(equidistant(slopes * focal) - offsets).max() < 1


def test_a_distortion_is_no_mismatch_with_a_pose_file_unless_frames_must_stay():
    rng = np.random.default_rng(0)
    truth = walk(rng, turn=0.15, step=0.01, lens=replace(PINHOLE, distortion=-0.45))
    tracks, pinhole = filmed(truth, rng), replace(truth, lens=PINHOLE)
    reference = Trajectory("", np.arange(10) * 100_000, pinhole.intrinsics, truth.camera_from_world)
    scores = check_reference(reference, tracks, enforce=True, may_distort=True)
    assert scores["reference_epipolar_error"] < 0.7
    assert check_reference(reference, tracks, enforce=False)["reference_epipolar_error"] > 2
    other = replace(reference, camera_from_world=walk(rng, turn=0.15).camera_from_world)
    with pytest.raises(ReferenceMismatchError):
        check_reference(other, tracks, enforce=True, may_distort=True)


def test_a_pose_file_must_fit_the_shape_of_the_pixels():
    rng = np.random.default_rng(0)
    square = walk(rng)
    oblong = replace(square, focal=square.focal * (1, 0.75))
    reference = Trajectory("", np.arange(10) * 100_000, oblong.intrinsics, square.camera_from_world)
    assert check_reference(reference, filmed(oblong, rng), enforce=True)
    with pytest.raises(ReferenceMismatchError, match="shape"):
        check_reference(reference, filmed(square, rng), enforce=True)


def scores_of(views, rng, **options):
    return uncertainty_scores(adjust(views, filmed(views, rng, **options), UNKNOWN), UNKNOWN)


def test_only_a_path_that_turns_shows_its_focal_length():
    rng = np.random.default_rng(0)
    assert uncertainty_flags(scores_of(walk(rng, turn=0), rng))["uncertain_focal"]
    assert not any(uncertainty_flags(scores_of(walk(rng), rng)).values())


def test_two_frames_from_almost_one_place_are_refused():
    rng = np.random.default_rng(0)
    check_certainty(scores_of(walk(rng, count=2, step=0.1), rng))
    with pytest.raises(GeometryError, match="direction of travel"):
        check_certainty(scores_of(walk(rng, count=2, step=0.003), rng))


def test_uncertainty_bounds_the_scatter_of_repeated_measurements():
    rng = np.random.default_rng(0)
    truth = walk(rng, count=5)
    fits = [adjust(truth, filmed(truth, rng, 0.5, count=30), UNKNOWN) for _ in range(20)]
    scatter = np.std([np.log(fit.views.focal[0, 0]) for fit in fits])
    stated = np.median([uncertainty_scores(fit, UNKNOWN)["focal_uncertainty"] for fit in fits])
    assert scatter < stated < 4 * scatter


def test_uncertainty_does_not_depend_on_the_world_or_its_unit():
    rng = np.random.default_rng(0)
    truth, turn = walk(rng), Rotation.from_rotvec([0.5, -1, 0.3]).as_matrix()
    tracks = filmed(truth, rng)
    moved = replace(truth, rotation=truth.rotation @ turn, centre=2 * truth.centre @ turn + 1)
    one, other = (
        uncertainty_scores(adjust(each, tracks, UNKNOWN), UNKNOWN) for each in (truth, moved)
    )
    assert other == pytest.approx(one, rel=0.3)
