import hashlib
import os
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotate import Settings
from annotate.planning.chunking import owned_frames, split_into_chunks
from annotate.planning.clips import by_video, plan_together, thin
from annotate.planning.fingerprints import digests, location, stamp
from clipset.errors import InputError
from clipset.formats.reading import find_sources
from clipset.formats.realestate10k import PosedSource
from clipset.video import frame_times_us, read_video
from clipset.video.decoding import OpenVideo
from clipset.video.media import FrameFolder
from tests.annotate.plans import digest, plan
from tests.clipset import videos


def plans_of(path, **options):
    (source,) = find_sources(path)
    return plan(source, **options)


@settings(max_examples=300)
@given(count=st.integers(1, 3000), most=st.integers(8, 120), data=st.data())
def test_chunks_are_equal_overlap_enough_and_give_each_frame_once(count, most, data):
    overlap = data.draw(st.integers(4, most // 2))
    chunks = split_into_chunks(count, most, overlap)
    assert len({len(chunk) for chunk in chunks}) == 1
    assert min(count, most // 2) <= len(chunks[0]) <= most
    assert all(earlier.stop - later.start >= overlap for earlier, later in pairwise(chunks))
    owned = owned_frames(chunks)
    assert [frame for frames in owned for frame in frames] == list(range(count))
    assert all(
        len(own) and set(own) <= set(chunk) for own, chunk in zip(owned, chunks, strict=True)
    )


@pytest.mark.parametrize(
    ("fps", "limit", "step"),
    [
        (24, 30, 1),
        (29.97, 30, 1),
        (30, 30, 1),
        (59.94, 30, 2),
        (60, 30, 2),
        (240, 30, 8),
        (30, 10, 3),
    ],
)
def test_thinning_is_even(fps, limit, step):
    times_us = (np.arange(1200) / fps).round(3) * 1e6  # As Matroska rounds them.
    assert thin(times_us, limit).tolist() == list(range(0, 1200, step))


@given(fps=st.floats(5, 240), limit=st.floats(1, 60))
def test_thinning_keeps_close_to_the_limit_and_under_it(fps, limit):
    seconds = 20
    kept = thin(np.arange(round(seconds * fps)) * 1e6 / fps, limit)
    assert 0.6 * min(fps, limit) * seconds <= len(kept) <= limit * seconds + 2


def test_a_video_is_split_at_its_cuts(shared_data):
    plans = plans_of(shared_data / "videos/scene_cuts_bikes.mp4")
    assert [each.id for each in plans] == [
        f"scene_cuts_bikes_{n}" for n in (0, 30, 76, 137, 187, 242)
    ]
    assert np.concatenate([each.source_frames for each in plans]).tolist() == list(range(250))


@pytest.mark.parametrize("name", ["tum_fr1_rpy", "0f68374b76390082"])
def test_fast_motion_is_no_cut(shared_data, tmp_path, name):
    (tmp_path / "a.mp4").symlink_to(shared_data / f"clips/{name}/{name}.mp4")
    assert [each.id for each in plans_of(tmp_path)] == ["a"]


def test_a_flash_is_no_cut_and_a_logo_hides_none(shared_data, tmp_path):
    first = read_video(shared_data / "videos/handheld_golf.mov", 512)[:12]
    second = read_video(shared_data / "clips/0bf152ef84195293/0bf152ef84195293.mp4")[:4]
    frames = np.concatenate([first, second])
    frames[5] = np.minimum(frames[5] * 1.3 + 40, 255)
    frames[:, 10:70, 10:130] = (
        np.random.default_rng(0).integers(0, 256, (15, 30, 1)).repeat(4, 0).repeat(4, 1)
    )
    assert [each.id for each in plans_of(videos.write(tmp_path / "a.mp4", frames))] == [
        "a_0",
        "a_12",
    ]


def test_a_fade_through_black_ends_a_shot_and_its_blank_frames_are_left_out(tmp_path):
    rising = np.linspace(0, 1, 7)
    gains = [0, *rising, *rising[::-1], *rising]
    frames = [(videos.numbered(341) * gain).astype(np.uint8) for gain in gains]
    plans = plans_of(videos.write(tmp_path / "a.mp4", frames))
    kept = np.concatenate([each.source_frames for each in plans])
    assert kept.tolist() == [*range(2, 14), *range(16, 22)]
    assert "a_16" in [each.id for each in plans]
    with pytest.raises(InputError, match=r"b\.mp4: its frames are blank"):
        plans_of(videos.write(tmp_path / "b.mp4", frames[:2]))


def test_a_long_shot_is_thinned_and_split_evenly(tmp_path):
    ramp = [np.full((32, 32, 3), level, np.uint8) for level in range(0, 250, 2)]
    for image in ramp:
        image[:8], image[8:16] = 0, 255
    plans = plans_of(videos.write(tmp_path / "a.mp4", ramp, fps=60), max_clip_frames=30)
    assert [(each.id, len(each)) for each in plans] == [("a_0", 21), ("a_42", 21), ("a_84", 21)]
    assert plans[1].timestamps_us[:2].tolist() == [700_000, 733_333]
    levels = plans[1].decode([0, 0, 20])[:, 20:].mean((1, 2, 3))
    np.testing.assert_allclose(levels, [84, 84, 164], atol=3)


def test_reference_poses_need_a_pose_file(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp4: has no pose file"):
        plans_of(videos.write_numbered(tmp_path / "a.mp4", 2), poses="reference")


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.avi", "libx264", {"x264-params": "keyint=12:bframes=3:open-gop=1:scenecut=0"}),
        ("a.avi", "mpeg4", {"bf": "2", "g": "12"}),
        ("a.mpg", "mpeg2video", {"bf": "2", "g": "12"}),
    ],
)
@pytest.mark.parametrize("period", [1024, 12])
def test_late_chunks_are_not_decoded_from_the_start_where_seeking_loses_time(
    tmp_path, monkeypatch, name, codec, options, period
):
    frames = (videos.numbered(number % period) for number in range(400))
    path = videos.write(tmp_path / name, frames, codec=codec, fps=25, options=options)
    times = frame_times_us(path)
    videos.write_poses(tmp_path / "a.txt", times - times[0])
    (clip,), whole = plans_of(path), read_video(path)
    packets, read = [], OpenVideo.packets
    monkeypatch.setattr(OpenVideo, "packets", lambda v: (packets.append(p) or p for p in read(v)))
    for chunk in range(0, 9), range(203, 230), range(299, 301), range(380, 400):
        packets.clear()
        assert np.array_equal(clip.decode(chunk), whole[chunk])
        # Pictures that repeat tell no place.
        assert len(packets) < 100 or period == 12


def test_pose_files_of_one_video_share_its_reading_and_not_their_faults(tmp_path, monkeypatch):
    videos.write_numbered(tmp_path / "AbCdEfGhI_1.mp4", 20)
    for name, times in ("a", [0, 100_000]), ("b", [9_000_000]), ("c", [200_000]):
        videos.write_poses(tmp_path / f"{name}.txt", times, "https://youtu.be/AbCdEfGhI_1")
    (group,) = by_video(find_sources(tmp_path))
    opened, open_file = [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or open_file(p, *a, **k))
    first, second, third = plan_together(group, Settings())
    assert opened.count(tmp_path / "AbCdEfGhI_1.mp4") == 2
    assert (first[0][0].source_frames.tolist(), third[0][0].source_frames.tolist()) == ([0, 3], [6])
    assert "no frame at timestamp 9000000" in str(second)
    assert [first[1].current, third[1].current] == [digest(group[0]), digest(group[2])]


def first_digest(source):
    found = digests(source, source.media.hashes(), None)
    return (*found.former, found.current)[0]


def test_fingerprints_are_those_that_outputs_of_0_1_0_hold(tmp_path):
    for name, content in ("a.txt", "1 2"), ("a/2.png", "two"), ("a/10.png", "ten"), ("b.mp4", "b"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
        os.utime(tmp_path / name, ns=(0, 10**18 + 10**9 * ord(content[-1])))
    posed = PosedSource("a", tmp_path, FrameFolder(tmp_path / "a"), tmp_path / "a.txt")
    found = [(stamp(each), first_digest(each)) for each in (posed, *find_sources(tmp_path))]
    assert found == [
        ("00201edb4bfee4572819f074", "00230d61d4f4db6c046800ed"),
        ("c08e7a112c38dd2772218483", "39361160903c6695c6804b71"),
    ]
    assert location(Path("/no such folder/é.mp4")) == "4c28a427a8b952fee3151184"


def test_a_digest_is_made_as_in_outputs_of_0_1_0(tmp_path):
    def expected(*names):
        digests = (hashlib.sha256((tmp_path / name).read_bytes()).digest() for name in names)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:24]

    videos.write_poses(tmp_path / "a.txt", [2, 10])
    (tmp_path / "a").mkdir()
    for time_us in 2, 10:
        cv2.imwrite(tmp_path / f"a/{time_us}.png", videos.numbered(time_us, 36, 64))
    videos.write_poses(tmp_path / "b.txt", [0])
    for name in "b.mp4", "c.mp4":
        videos.write_numbered(tmp_path / name, 20)
    assert [first_digest(each) for each in find_sources(tmp_path)] == [
        expected("a.txt", "a/10.png", "a/2.png"),
        expected("b.txt", "b.mp4"),
        expected("c.mp4"),
    ]
