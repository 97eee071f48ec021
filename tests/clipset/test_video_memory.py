"""Decoding holds a few frames, however long the video and however often it is opened."""

import gc
import time
import tracemalloc

import av
import numpy as np
import psutil
import pytest

from clipset.formats.reading import find_sources
from clipset.video import frames_at, iter_frames
from tests.annotate.plans import plan
from tests.clipset import videos

HEIGHT, WIDTH = 1088, 1920
CODED_BYTES = HEIGHT * WIDTH * 3 // 2


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    frame = av.VideoFrame.from_ndarray(videos.numbered(5, HEIGHT, WIDTH), "rgb24")
    frames = [frame.reformat(format="yuv420p")] * 60
    path = tmp_path_factory.mktemp("large") / "a.mp4"
    return videos.write(path, frames, options={"preset": "ultrafast"})


def resident():
    return psutil.Process().memory_info().rss


def test_nothing_is_decoded_while_the_caller_waits(large):
    before, frames = resident(), iter_frames(large, 64)
    next(frames)
    time.sleep(0.2)
    assert resident() - before < 15 * CODED_BYTES
    assert len(list(frames)) == 59


def test_a_closed_video_keeps_no_frames_until_the_collector_runs(large):
    next(frames_at(large, [0], 64))
    gc.disable()
    try:
        before = resident()
        for _ in range(15):
            list(frames_at(large, [0, 33_333], 64))
        assert resident() - before < 10 * CODED_BYTES
    finally:
        gc.enable()


def test_a_chunk_of_a_long_clip_costs_its_own_bytes(tmp_path):
    videos.write_numbered(tmp_path / "a.mp4", 600, options={"preset": "ultrafast"})
    videos.write_poses(tmp_path / "a.txt", np.arange(600) * 1_000_000 // 30)
    (source,) = find_sources(tmp_path)
    tracemalloc.start()
    frames = plan(source)[0].decode(range(400, 500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames.dtype == np.uint8 and videos.number_of(frames[-1]) == 499
    assert peak < 1.3 * frames.nbytes
