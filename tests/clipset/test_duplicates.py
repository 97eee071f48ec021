"""Mirrored and cropped copies, among rows with and without landmarks."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clipset
from benchmarks.large_dataset import COPY_EVERY, write_large_dataset
from clipset.curation.duplicates import NearDuplicates
from clipset.curation.frames import measure_frames
from clipset.curation.selection import curate
from clipset.curation.signatures import make_signature
from clipset.room import Tour, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.clip import Clip
from clipset.store.folder import DatasetFolder
from clipset.video import read_video, write_video
from tests.clipset.rows import renamed

OLD_BYTES = 256


@cache
def room(seed):
    return render_tour(seed, 8, 144, 256, fps=3).frames


def cropped(frames, left, right, top, bottom):
    height, width = frames.shape[1:3]
    rows = slice(round(top * height), round((1 - bottom) * height))
    kept = frames[:, rows, round(left * width) : round((1 - right) * width)]
    return np.ascontiguousarray(kept[:, : kept.shape[1] // 2 * 2, : kept.shape[2] // 2 * 2])


def signature(frames):
    return make_signature(measure_frames(frames, np.zeros((len(frames), 1, 1))))


def links(*signatures):
    table = pa.table({"signature": signatures, "frame_count": [8] * len(signatures)})
    return NearDuplicates(table).links.tolist()


def row(clip_id, frames, signature_bytes=None):
    count = len(frames)
    cameras = np.tile(np.eye(4), (count, 1, 1)), np.tile(np.eye(3), (count, 1, 1))
    tour = Tour(frames, np.ones(frames.shape[:3], np.float32), *cameras, np.arange(count))
    return tour_row(tour, clip_id, signature=signature(frames)[:signature_bytes])


@settings(max_examples=10)
@given(st.tuples(*[st.floats(0, 0.1)] * 4), st.booleans(), st.booleans())
def test_any_crop_of_a_tenth_is_found_mirrored_or_not(cuts, is_mirrored, is_first):
    copy = cropped(room(1)[:, :, :: -1 if is_mirrored else 1], *cuts)
    assert links(*map(signature, [copy, room(1)][:: 1 if is_first else -1])) == [[0, 1]]


def test_real_copies_are_found_and_the_next_stretch_of_a_video_is_not(shared_data, tmp_path):
    signatures = []
    for name in ("018f7907401f2fef", "0c11dbe781b1c11c"):
        frames = read_video(shared_data / "clips" / name / f"{name}.mp4", 256)
        first, second = (half[:: len(half) // 8] for half in np.array_split(frames, 2))
        copy = cropped(first[:, :, ::-1], 0.1, 0.1, 0.1, 0.1)
        write_video(tmp_path / f"{name}.mp4", copy, np.arange(len(copy)) * 33_333, {"crf": "26"})
        signatures += map(signature, (first, read_video(tmp_path / f"{name}.mp4"), second))
    assert links(*signatures) == [[0, 1], [3, 4]]


def test_the_pieces_of_a_slow_dolly_are_not_crops_of_each_other(shared_data, tmp_path):
    frames = read_video(shared_data / "clips/018f7907401f2fef/018f7907401f2fef.mp4", 256)
    pieces = [row(f"house_{start}", frames[start : start + 16 : 2]) for start in (64, 96)]
    assert links(*(piece["signature"][0].as_py() for piece in pieces)) == [[0, 1]]
    origin = pieces[0]["origin"][0].as_py()
    write_rows(tmp_path, [pieces[0], renamed(pieces[1], "house_96", origin=origin)])
    assert len(clipset.open(tmp_path)) == 2 and curate(tmp_path).duplicates == {}


def test_a_cropped_still_is_found():
    still = room(2)[[0] * 8]
    assert links(signature(still), signature(cropped(still, 0.1, 0, 0, 0.1))) == [[0, 1]]


def test_a_shared_watermark_makes_no_copy():
    marked = np.stack([room(1), room(2)])
    marked[:, :, 44:100, 78:178] = np.kron(
        np.random.default_rng(0).random((7, 10, 1)) < 0.5, np.full((8, 10, 1), 255)
    )
    assert links(*map(signature, marked)) == []


def test_a_mirror_image_needs_no_landmarks_and_blank_clips_match_nothing():
    clips = room(1), room(2), room(1)[:, :, ::-1], 0 * room(1), 0 * room(1)
    assert links(*(signature(frames)[:OLD_BYTES] for frames in clips)) == [[0, 2]]


@pytest.fixture
def mixed_output(tmp_path):
    rows = [
        row("old", room(1), OLD_BYTES),
        row("old copy", cropped(room(1), 0.1, 0.1, 0.1, 0.1), OLD_BYTES),
        row("new copy", cropped(room(1)[:, :, ::-1], 0.1, 0, 0.1, 0)),
        row("other", room(2), OLD_BYTES),
    ]
    write_rows(tmp_path, rows)
    return tmp_path


COPIES = {"old copy": "old", "new copy": "old"}


def test_the_videos_of_rows_without_landmarks_are_read_once(mixed_output, monkeypatch):
    reads, frames = [], Clip.frames
    monkeypatch.setattr(Clip, "frames", lambda clip, at: reads.append(clip.id) or frames(clip, at))
    shards = {file: file.read_bytes() for file in clipset.open(mixed_output).dataset.shard_files()}
    for seed in range(4):
        selection = curate(mixed_output, keep_duplicates=True, test_share=0.5, seed=seed)
        assert selection.duplicates == COPIES
        assert len({"old", *COPIES} & set(selection.test)) in (0, 3)
    assert sorted(reads) == ["old", "old copy", "other"]
    assert all(file.read_bytes() == content for file, content in shards.items())


def test_a_damaged_cache_that_cannot_be_replaced_changes_nothing(mixed_output, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (mixed_output / "meta/signatures.arrow").write_bytes(b"ARROW1")
    monkeypatch.setattr(DatasetFolder, "writing", refuse)
    assert curate(mixed_output).duplicates == COPIES


def test_every_kind_of_copy_is_found_among_thousands_of_clips(tmp_path):
    write_large_dataset(tmp_path, 3000, 2, 16, 16)
    copies = range(COPY_EVERY - 1, 3000, COPY_EVERY)
    pairs = {
        frozenset(int(name, 16) for name in pair) for pair in curate(tmp_path).duplicates.items()
    }
    assert pairs == {frozenset((copy - 1, copy)) for copy in copies}
