"""Resuming a video that an earlier version of c2v has split in other places."""

import os
from dataclasses import replace

import numpy as np
import pytest

import annotate
import clipset
from annotate import stages
from annotate.execution import runner
from benchmarks.stand_ins import SETTINGS
from clipset import InputError
from tests.clipset import videos

pytestmark = pytest.mark.usefixtures("ray_cluster")

FRAMES = 24
LASTING, PASSING = InputError, PermissionError


def run(video, length, faults=()):
    """As a version would that cuts every `length` frames. `faults` are errors by first frame."""

    def plan(sources, settings, real=runner.plan):
        return real(sources, replace(settings, max_clip_frames=length))

    def prepare(plan, *arguments, real=stages.prepare):
        if (first := int(plan.source_frames[0])) in faults:
            raise faults[first]("fails")
        return real(plan, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "plan", plan)
        patch.setattr(stages, "prepare", prepare)
        return annotate.run(video, video.parent / "out", replace(SETTINGS, captioner="none"))


def assert_finished_as(video, length, ids):
    clips = clipset.open(video.parent / "out")
    assert (set(clips.ids), clips.rejected) == (set(ids.split()), {})
    numbers = [round((frame.mean() - 59.5) / 4) for clip in clips for frame in clip.frames()]
    assert numbers == [number for clip in clips for number in clip.source_frames]
    assert sorted(numbers) == list(range(FRAMES))
    assert not run(video, length).stage_seconds


@pytest.fixture
def video(tmp_path):
    """One shot, whose brightness tells its frames apart."""
    ramp = np.broadcast_to(np.linspace(30, 90, 64)[:, None], (32, 64, 3)).round().astype(np.uint8)
    frames = [ramp + np.uint8(4 * number) for number in range(FRAMES)]
    return videos.write(tmp_path / "v.mp4", frames, options={"crf": "1"})


def test_more_clips_than_before_and_a_rejection_of_other_frames(video):
    run(video, 12, {12: PASSING})
    run(video, 8, {12: LASTING, 16: PASSING})
    assert run(video, 4, {20: PASSING}).clips == 2
    assert run(video, 4).clips == 1
    assert_finished_as(video, 4, "v_0 v_12 v_16 v_20")


def test_fewer_clips_than_before(video):
    run(video, 4, dict.fromkeys([0, 4, 12, 16, 20], PASSING))
    run(video, FRAMES)
    assert_finished_as(video, FRAMES, "v_0 v_8 v_12")


def test_a_finished_video_that_is_touched_keeps_its_clips(video):
    run(video, FRAMES)
    os.utime(video, (0, 0))
    assert run(video, 8).clips == 0
    assert_finished_as(video, 8, "v")
