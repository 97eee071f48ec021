import cv2
import numpy as np
import pytest

from clipset.formats.reading import find_sources
from clipset.room import render_tour
from tests.annotate.plans import plan
from tests.clipset import videos

SIZE = (180, 320)


@pytest.fixture(scope="module")
def rooms():
    return [render_tour(seed, 36, *SIZE).frames for seed in (11, 12)]


def clips_of(folder, frames):
    (source,) = find_sources(videos.write(folder / "a.mp4", frames, options={"preset": "veryfast"}))
    return [each.source_frames.tolist() for each in plan(source)]


def test_a_dissolve_ends_a_shot_and_its_frames_are_left_out(tmp_path, rooms):
    first, second = rooms
    shares = np.arange(1, 13) / 13
    blended = map(cv2.addWeighted, first[24:], 1 - shares, second, shares, [0] * 12)
    before, after = clips_of(tmp_path, [*first[:24], *blended, *second[12:]])
    assert before[0] == 0 and 10 <= before[-1] < 24
    assert 36 <= after[0] < 50 and after[-1] == 59


def test_a_dip_in_light_is_no_dissolve(tmp_path, rooms):
    gains = 1 - 0.35 * np.exp(-np.square((np.arange(36) - 18) / 4))
    frames = (rooms[0] * gains[:, None, None, None]).astype(np.uint8)
    assert clips_of(tmp_path, frames) == [list(range(36))]


def test_a_pan_across_a_bare_wall_from_one_view_to_another_is_no_dissolve(tmp_path, rooms):
    wall = np.full((SIZE[0], 140, 3), 128, np.uint8)
    panorama = np.hstack([rooms[0][0], wall, rooms[1][0]])
    lefts = [0] * 4 + list(range(0, 461, 20)) + [460] * 4
    frames = [panorama[:, left : left + SIZE[1]].copy() for left in lefts]
    assert clips_of(tmp_path, frames) == [list(range(len(lefts)))]


def test_lamps_that_take_turns_are_no_dissolve(tmp_path, rooms):
    is_left = np.arange(SIZE[1])[:, None] < SIZE[1] // 2
    shares = np.clip((np.arange(36) - 12) / 12, 0.02, 0.98)
    frames = [(rooms[0][0] * np.where(is_left, 1 - s, s)).astype(np.uint8) for s in shares]
    assert clips_of(tmp_path, frames) == [list(range(36))]
