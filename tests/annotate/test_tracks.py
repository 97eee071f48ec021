import cv2
import numpy as np
import pytest

from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracks import track_frames
from clipset.room import render_tour
from tests.annotate.footage import chunked_tracks, with_borders, with_watermark

HEIGHT, WIDTH = 144, 256


@pytest.fixture(scope="module")
def picture():
    return render_tour(0, 1, 2 * HEIGHT, 2 * WIDTH).frames[0]


def glide(picture, count, degrees=0.0, zoom=1.0, shift=1.3):
    """Frames cut from one picture, and the maps from their OpenCV pixels to its."""
    maps = []
    for frame in range(count):
        turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees * frame, zoom**frame)
        turn[:, 2] += (WIDTH / 4 + shift * frame, HEIGHT / 2)
        maps.append(turn)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    frames = [cv2.warpAffine(picture, turn, (WIDTH, HEIGHT), flags=flags) for turn in maps]
    return np.array(frames), np.array(maps)


def drift(tracks, maps):
    """How far each observation is, in the picture, from where its track began."""
    homogeneous = np.c_[tracks.pixels - 0.5, np.ones(len(tracks))]
    in_picture = np.einsum("nij,nj->ni", maps[tracks.frame], homogeneous)
    return np.linalg.norm(in_picture - in_picture[tracks.first_rows[tracks.track]], axis=1)


def test_tracks_do_not_drift_under_rotation_and_zoom(picture):
    frames, maps = glide(picture, 40, degrees=0.8, zoom=1.005)
    tracks = track_frames(frames)
    is_old = (tracks.frame == 39) & (tracks.lengths[tracks.track] == 40)
    assert is_old.sum() > 50
    assert np.median(drift(tracks, maps)[is_old]) < 0.2


@pytest.mark.parametrize(("degrees", "shift"), [(35, 0), (0, 110)])
def test_tracks_cross_a_wide_baseline(picture, degrees, shift):
    frames, maps = glide(picture, 2, degrees=degrees, shift=shift)
    tracks = track_frames(frames)
    errors = drift(tracks, maps)[tracks.frame == 1]
    assert len(errors) > 60
    assert np.quantile(errors, 0.8) < 0.5


def test_tracks_survive_a_blurred_frame(picture):
    frames, maps = glide(picture, 7)
    frames[3] = cv2.blur(frames[3], (9, 1))
    tracks = track_frames(frames)
    _, at_end = tracks.shared_rows(0, 6)
    assert len(at_end) > 0.3 * (tracks.frame == 0).sum()
    assert np.median(drift(tracks, maps)[at_end]) < 0.5


def test_tracks_are_found_again_after_a_black_frame(picture):
    frames, maps = glide(picture, 7)
    frames[3] = 0
    tracks = track_frames(frames)
    across = np.concatenate([tracks.shared_rows(2, later)[1] for later in (4, 5, 6)])
    assert len(across) > 100
    assert np.median(drift(tracks, maps)[across]) < 0.3


def test_nothing_fixed_to_the_screen_is_tracked_for_long(picture):
    # The text has more corners than the scene.
    frames = np.array([cv2.resize(frame, None, fx=2, fy=2) for frame in glide(picture, 16)[0]])
    tracks = track_frames(with_borders(with_watermark(frames), rows=20, columns=0))
    before, after = tracks.matches(0, 15)
    assert len(before) > 20
    assert np.quantile(np.linalg.norm(after - before, axis=1), 0.1) > 30
    assert (np.abs(tracks.pixels[:, 1] - (20 + HEIGHT)) < HEIGHT - 5).all()


def test_large_frames_are_tracked_small(picture):
    frames = np.array([cv2.resize(frame, (1280, 720)) for frame in glide(picture, 2)[0]])
    assert track_frames(frames).size == (640, 360)


def test_joined_tracks_run_through_every_chunk(picture):
    frames, maps = glide(picture, 40, degrees=0.2)
    chunks, tracks = chunked_tracks(frames, chunk_frames=16)
    joined = join_tracks(chunks, tracks)
    _, at_end = joined.shared_rows(0, 39)
    assert len(chunks) == 4
    assert len(at_end) > 40
    assert np.median(drift(joined, maps)[at_end]) < 0.3
