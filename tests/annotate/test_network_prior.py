"""Stand-in networks that know the truth, through all of the job's stages in this process."""

from dataclasses import replace
from functools import cache
from typing import get_args

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate import GeometryError
from annotate.geometry.prediction.focal import with_steady_focal
from benchmarks.erring_network import ErringNetwork, Errors, Failure
from benchmarks.networks import alone, geometry_errors, sharp_share
from benchmarks.true_clips import true_clips
from clipset.cameras import centres, pinhole, rigid
from clipset.room import Tour, render_tour
from eval.depth_errors import depth_errors

TRUE_CLIPS = (
    "tartanair_indoor tum_fr3_cabinet visp_tabletop kitti_traffic 7scenes_redkitchen tum_fr1_rpy"
)


def part(tour, frames=slice(None), depth_step=1):
    depth = tour.depth[frames, depth_step // 2 :: depth_step, depth_step // 2 :: depth_step]
    others = (tour.camera_from_world, tour.intrinsics, tour.timestamps_us)
    return Tour(tour.frames[frames], depth.copy(), *(each[frames] for each in others))


@cache
def room(path="tour", movers=()):
    return render_tour(2, 24, 180, 320, path=path, movers=movers)


def small_room(**options):
    return part(room(**options), depth_step=3)


def blurred(tour):
    """Nothing is left to track."""
    frames = np.array([cv2.GaussianBlur(frame, (0, 0), 12) for frame in tour.frames])
    return replace(tour, frames=frames)


def before_and_after(truth, errors, **options):
    stored = ErringNetwork(truth, errors).annotate(**options)
    assert depth_errors(stored.depth, truth.depth)["coverage"] > 0.97
    return (np.array(geometry_errors(each, truth)) for each in (alone(truth, errors), stored))


@pytest.mark.parametrize("errors", [Errors(0.3), Errors(3), Errors(1, is_smooth=True)])
def test_strong_tracks_improve_cameras_and_depth_across_chunks(errors):
    before, after = before_and_after(small_room(), errors, chunk_frames=16)
    assert (after < before).all()


class LongLensNetwork(ErringNetwork):
    """As in a real network, too long a focal length comes with turns and steps too small."""

    def predict(self, shown):
        found = super().predict(shown)
        cameras, shrink = found.camera_from_world, np.array([1, 1, 1.04]) / 1.04
        turns = Rotation.from_rotvec(Rotation.from_matrix(cameras[:, :3, :3]).as_rotvec() * shrink)
        found.intrinsics[:, (0, 1), (0, 1)] *= 1.04
        return replace(
            found, camera_from_world=rigid(turns.as_matrix(), cameras[:, :3, 3] * shrink)
        )


def test_a_network_without_jitter_is_not_trusted_with_its_drift():
    network = LongLensNetwork(
        truth := part(render_tour(2, 24, 180, 320, fps=10), depth_step=3), Errors(0)
    )
    before = geometry_errors(network.predict(np.arange(24)), truth)[0]
    assert geometry_errors(network.annotate(), truth)[0] < before / 2


def zoomed(tour, factor):
    frames, depth, intrinsics = tour.frames.copy(), tour.depth.copy(), tour.intrinsics.copy()
    for index, zoom in enumerate(np.geomspace(1, factor, len(frames))):
        size = np.array(frames.shape[2:0:-1])
        warp = np.c_[zoom * np.eye(2), (1 - zoom) * (size - 1) / 2]
        frames[index] = cv2.warpAffine(frames[index], warp, size)
        depth[index] = cv2.warpAffine(depth[index], warp, size, flags=cv2.INTER_NEAREST)
        intrinsics[index, (0, 1), (0, 1)] *= zoom
    return part(replace(tour, frames=frames, depth=depth, intrinsics=intrinsics), depth_step=3)


@pytest.mark.parametrize(("zoom", "has_tracks"), [(1, False), (1.4, False), (1.4, True)])
def test_a_fixed_lens_gets_one_focal_length_and_a_zoom_stays(zoom, has_tracks):
    truth = zoomed(room(), zoom)
    network = ErringNetwork(truth if has_tracks else blurred(truth), Errors(focal_jitter=1))
    focal = network.annotate().intrinsics[:, 0, 0]
    assert bool(np.ptp(focal)) == (zoom > 1)
    error = np.log(focal / truth.intrinsics[:, 0, 0])
    assert error.std() < (0.01 if has_tracks else 0.03)


@pytest.mark.parametrize(("zoom", "least", "most"), [(1, 0, 0.02), (1.4, 0.95, 1)])
@pytest.mark.parametrize("count", [9, 30, 1000])
def test_jitter_is_seldom_taken_for_a_zoom_or_hides_one(count, zoom, least, most):
    jitter = np.random.default_rng(0).normal(1, 0.04, (100, count))
    clips = (pinhole(focal, focal) for focal in jitter * np.geomspace(1, zoom, count))
    steady = [with_steady_focal(each, np.arange(count))[:, 0, 0] for each in clips]
    assert least <= np.mean(np.ptp(steady, axis=1) > 0) <= most


@pytest.mark.parametrize("count", [2, 3, 7, 40])
def test_a_sudden_zoom_without_jitter_stays_exact(count):
    focal = np.minimum(1.5 ** np.arange(count), 3)
    intrinsics = pinhole(focal, 1.7 * focal)
    np.testing.assert_allclose(with_steady_focal(intrinsics, np.arange(count)), intrinsics)


def test_one_frame_has_depth_but_no_parallax():
    stored = ErringNetwork(part(small_room(), slice(1)), Errors()).annotate()
    assert stored.depth.all()
    assert not stored.has_parallax


@pytest.mark.parametrize("name", TRUE_CLIPS.split())
def test_real_footage_is_stored_whole_and_no_worse(shared_data, name):
    truth = part(true_clips(shared_data, frame_count=21)[name](), depth_step=4)
    before, after = before_and_after(truth, Errors(2))
    # Its cameras are only a guess, chained through the traffic.
    judged = [0, 2] if name == "kitti_traffic" else [0, 1, 2]
    assert (after < 1.05 * before)[judged].all(), (before, after)


def test_without_tracks_the_network_sees_every_frame_and_stands():
    truth = blurred(small_room())
    network = ErringNetwork(truth, Errors())
    stored = network.annotate()
    assert [len(frames) for frames in network.shown] == [24]
    expected = alone(truth, Errors()).camera_from_world
    np.testing.assert_allclose(stored.camera_from_world, expected, atol=1e-9)


@pytest.mark.parametrize("path", ["pan", "still"])
def test_a_camera_that_stays_loses_its_jitter_and_keeps_its_depth(path):
    truth = small_room(path=path)
    if path == "still":  # The stand-in tells frames apart by their pixels.
        truth.frames[:, 0, 0, 0] = range(24)
    stored = ErringNetwork(truth, Errors()).annotate()
    rotation, _, depth = geometry_errors(stored, truth)
    assert not stored.has_parallax
    assert not centres(stored.camera_from_world).any()
    assert stored.depth.all()
    assert rotation < 0.1
    assert depth < 0.5


def test_frames_between_keyframes_get_whole_and_sharp_depth():
    network = ErringNetwork(truth := room(), Errors(0))
    stored = network.annotate()
    (shown,) = network.shown
    assert len(shown) <= 10
    found, true = (np.delete(each.depth, shown, axis=0) for each in (stored, truth))
    scores = depth_errors(found, true, align_scale=True)
    assert scores["coverage"] > 0.97
    assert scores["median_relative_error"] < 0.01
    assert sharp_share(found, true) > 0.95


@pytest.mark.parametrize(("path", "mover"), [("still", "crate"), ("tour", "walker")])
def test_what_moves_keeps_its_depth_and_drags_no_camera(path, mover):
    truth = room(path, (mover,))
    stored = ErringNetwork(truth, Errors()).annotate()
    ratios = stored.depth / truth.depth
    is_right = np.abs(ratios / np.median(ratios) - 1) < 0.05
    assert is_right[truth.moving].mean() > 0.9
    assert is_right[~truth.moving].mean() > 0.97
    assert geometry_errors(stored, truth)[0] <= geometry_errors(alone(truth, Errors()), truth)[0]


@pytest.mark.parametrize("options", [{"keyframes": "all"}, {"refine": False}])
def test_all_frames_are_shown_on_request(options):
    network = ErringNetwork(part(small_room(), slice(14)), Errors(0))
    network.annotate(**options)
    assert [frames.tolist() for frames in network.shown] == [list(range(14))]


@pytest.mark.parametrize("failure", [each for each in get_args(Failure) if each != "noise"])
def test_strong_tracks_mend_a_gross_failure(failure):
    usual = np.array(geometry_errors(alone(small_room(), Errors()), small_room()))
    _, mended = before_and_after(small_room(), Errors(failure=failure))
    assert (mended < 1.5 * usual).all()


@pytest.mark.parametrize("failure", get_args(Failure))
def test_a_gross_failure_that_no_tracks_can_mend_is_rejected(failure):
    truth = small_room() if failure == "noise" else blurred(small_room())
    with pytest.raises(GeometryError, match="network"):
        ErringNetwork(truth, Errors(failure=failure)).annotate()
