"""What is no cut: wide steps and flashes. And what still is one."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from annotate.planning.remainder import remainder
from clipset.formats.reading import find_sources
from clipset.room import render_tour
from clipset.video import read_video
from tests.annotate.plans import plan
from tests.clipset import videos

COUNT = 14


def plans_of(folder, frames):
    (source,) = find_sources(videos.write(folder / "a.mp4", frames, options={"preset": "veryfast"}))
    return plan(source)


def clips_of(folder, frames):
    return [each.source_frames.tolist() for each in plans_of(folder, frames)]


def all_but(*left_out):
    return [frame for frame in range(COUNT) if frame not in left_out]


@pytest.fixture(scope="module")
def rooms():
    return [render_tour(seed, COUNT, 180, 320, fps=15).frames for seed in (11, 12)]


@pytest.fixture(scope="module")
def wide_steps(shared_data):
    names = "walk_courthouse", "strecha_castle"
    return [read_video(shared_data / f"wild/clips/{name}/{name}.mp4", 320) for name in names]


@pytest.mark.parametrize("name", ["walk_courthouse", "euroc_v101_keyframes"])
def test_wide_steps_are_no_cuts(shared_data, tmp_path, name):
    (tmp_path / "a.mp4").symlink_to(shared_data / f"wild/clips/{name}/{name}.mp4")
    (source,) = find_sources(tmp_path)
    (whole,) = plan(source)
    assert len(whole) == len(source.media.timestamps_us())


def test_a_cut_between_wide_steps_is_found_and_a_flash_among_them_is_none(tmp_path, wide_steps):
    frames = [cv2.resize(frame, (320, 180)) for each in wide_steps for frame in each[8:22]]
    frames[6] = np.full_like(frames[6], 255)
    assert clips_of(tmp_path, frames) == [all_but(6), list(range(COUNT, 2 * COUNT))]


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("flash", [(0,), (1,), (6,), (6, 7), (5, 6, 7), (4, 8), (12,), (13,)])
def test_blank_frames_within_a_shot_are_left_out_of_one_clip(tmp_path, rooms, level, flash):
    frames = rooms[0].copy()
    frames[list(flash)] = level
    assert clips_of(tmp_path, frames) == [all_but(*flash)]


@pytest.mark.parametrize("place", [0, 6, 13])
def test_a_stray_frame_is_no_clip(tmp_path, rooms, place):
    frames = rooms[0].copy()
    frames[place] = rooms[1][0]
    assert clips_of(tmp_path, frames) == [all_but(place)]


def test_a_nearly_white_frame_is_no_cut(tmp_path, rooms):
    frames = rooms[0].copy()
    frames[6] = cv2.convertScaleAbs(frames[6], alpha=3, beta=60)
    assert clips_of(tmp_path, frames) in ([all_but()], [all_but(6)])


def test_a_flash_hides_no_cut(tmp_path, rooms):
    frames = [*rooms[0][:6], np.full_like(rooms[0][0], 255), *rooms[1][7:]]
    assert clips_of(tmp_path, frames) == [list(range(6)), list(range(7, COUNT))]


@pytest.mark.parametrize(
    ("stored", "left"),
    [
        ([range(6)], {"a_7": range(7, COUNT)}),
        ([[6]], {"a": all_but(6)}),
        ([range(6), [6], range(7, COUNT)], {}),
    ],
)
def test_a_video_that_was_split_at_a_flash_resumes_with_each_frame_once(
    tmp_path, rooms, stored, left
):
    frames = rooms[0].copy()
    frames[6] = 255
    clips = [SimpleNamespace(source_frames=np.array(each)) for each in stored]
    rest = remainder("a", plans_of(tmp_path, frames), clips)
    assert {each.id: each.source_frames.tolist() for each in rest} == {
        name: list(numbers) for name, numbers in left.items()
    }
