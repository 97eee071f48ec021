"""Growing, closing and checking paths, on points that are seen from a ring of cameras."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import FreeParameters, adjust
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.interface import GeometryError
from annotate.geometry.lens import Lens
from annotate.geometry.mapping.incremental import reconstruct
from annotate.geometry.mapping.links import check_links, link_scores
from annotate.geometry.mapping.loops import closed, loop_candidates
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import project, transform_points
from eval.pose_errors import ate_rmse
from tests.annotate.footage import worst_rotation

SIZE = (640, 360)
seeds = st.integers(0, 2**32 - 1)


def looking_outward(angles, centre=None):
    rotation = Rotation.from_rotvec(-np.c_[angles] * [0, 1, 0]).as_matrix()
    centre = 0.5 * rotation[:, 2] if centre is None else centre
    focal = np.full((len(angles), 2), 450.0)
    return CameraSet(rotation, centre, focal, Lens(SIZE, np.array(SIZE) / 2))


def seen_from(views, rng, count=700):
    angle, radius = np.sort(rng.uniform(0, 2 * np.pi, count)), rng.uniform(1.2, 2.2, count)
    points = np.c_[radius * np.sin(angle), rng.uniform(-0.4, 0.4, count), radius * np.cos(angle)]
    in_camera = transform_points(views.camera_from_world, points)
    seen = project(in_camera, views.intrinsics)
    frame, track = np.nonzero(((seen > 0) & (seen < 1)).all(axis=-1) & (in_camera[..., 2] > 0))
    pixels = seen[frame, track] * SIZE + rng.normal(0, 0.2, (len(frame), 2))
    return Tracks.of(frame, track, pixels, len(views), SIZE).compact()


def ring(count):
    return looking_outward(np.linspace(0, 2 * np.pi, count, endpoint=False))


def checked(views, tracks):
    check_links(link_scores(Reconstruction(views, np.arange(len(views)), tracks)))


@given(seeds)
@settings(max_examples=4)
def test_a_path_is_grown_over_wide_steps_among_false_matches(seed):
    rng = np.random.default_rng(seed)
    truth = looking_outward(np.radians(rng.uniform(8, 20, 12).cumsum()))
    tracks = seen_from(truth, rng, count=1500)
    is_false = rng.random((len(tracks), 1)) < 0.1
    tracks = replace(tracks, pixels=tracks.pixels + is_false * rng.normal(0, 30, (len(tracks), 2)))
    found = reconstruct(looking_outward(np.zeros(12), np.zeros((12, 3))), tracks, FreeParameters())
    found = adjust(found, tracks, FreeParameters()).views
    assert worst_rotation(found.camera_from_world, truth.camera_from_world) < 1


@given(seeds, st.floats(3, 10))
@settings(max_examples=4)
def test_closing_a_loop_takes_out_its_drift(seed, degrees):
    truth = ring(36)
    tracks = seen_from(truth, np.random.default_rng(seed))
    drifted = looking_outward(np.arange(36) * np.radians(10 - degrees / 36))
    (first, last), *_ = loop_candidates(drifted, np.arange(36))
    assert last - first > 28
    found = closed(drifted, tracks, np.ptp(tracks.spans, axis=0) > 18, FreeParameters())
    assert worst_rotation(found.camera_from_world, truth.camera_from_world) < 0.5


def test_a_look_alike_closes_no_loop():
    # Three quarters of the way round, the last frames are said to see what the first ones do.
    truth = ring(36)[range(27)]
    tracks = seen_from(truth, np.random.default_rng(0))
    alike = tracks.where(tracks.frame < 2)
    columns = (
        np.concatenate(both)
        for both in zip(
            (tracks.frame, tracks.track, tracks.pixels),
            (alike.frame + 25, alike.track, alike.pixels),
            strict=True,
        )
    )
    tracks = Tracks.of(*columns, 27, SIZE)
    assert closed(truth, tracks, np.ptp(tracks.spans, axis=0) > 18, FreeParameters()) is None


@given(seeds, st.integers(2, 9))
@settings(max_examples=5)
def test_a_wrong_step_is_refused(seed, step):
    truth = ring(36)[range(12)]
    tracks = seen_from(truth, np.random.default_rng(seed))
    checked(truth, tracks)
    roll = Rotation.from_euler("xz", [4, 4], degrees=True).as_matrix()
    later, pivot = truth[range(step, 12)], truth.rotation[step]
    turn = pivot.T @ roll @ pivot
    centre = later.centre[0] + (later.centre - later.centre[0]) @ turn
    later = replace(later, rotation=later.rotation @ turn, centre=centre)
    with pytest.raises(GeometryError, match="explain only"):
        checked(truth.with_frames(range(step, 12), later), tracks)


@pytest.mark.parametrize(("turn", "keeps_scale"), [(2, True), (12, False)])
def test_a_turn_on_the_spot_loses_the_scale_once_the_view_is_new(turn, keeps_scale):
    angles = np.radians(10 * np.arange(12 + turn))
    steps = 0.06 * np.c_[np.cos(angles), 0 * angles, -np.sin(angles)]
    steps[6 : 6 + turn] *= 1e-3
    truth = looking_outward(angles, steps.cumsum(axis=0))
    tracks = seen_from(truth, np.random.default_rng(0))
    if keeps_scale:
        found = reconstruct(replace(truth, centre=0 * truth.centre), tracks, FreeParameters())
        checked(found, tracks)
        assert ate_rmse(found.camera_from_world, truth.camera_from_world, "sim3") < 0.01
    else:
        with pytest.raises(GeometryError, match="carry the scale"):
            checked(truth, tracks)
