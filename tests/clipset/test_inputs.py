from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

from clipset.errors import InputError, MissingVideoError, TimestampError, VideoError
from clipset.formats.reading import ReadCache, find_sources
from tests.clipset.videos import number_of, numbered, write_numbered, write_poses

URL = "https://www.youtube.com/watch?v=AbCdEfGhI_1"
NTSC = Fraction(30_000, 1001)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


def pairs(root, path=None):
    return {
        source.id: source.media and source.media.path.relative_to(root).as_posix()
        for source in find_sources(path or root)
    }


def frames_of(source):
    numbers, keys = source.media.locate(source.reference().timestamps_us)
    return numbers.tolist(), [number_of(image) for image in source.media.read(keys, 640)]


def test_every_layout_is_paired_and_nothing_else_is_a_clip(tmp_path):
    for name in ("cut/cut", "poses/train/one", "poses/test/two", "poses/stills", "rgbd/rgbd"):
        write_poses(tmp_path / f"{name}.txt", [0], URL if name.endswith(("one", "two")) else "note")
    touch(tmp_path, "cut/cut.MP4", "cut/depth/0.png", "cut/depth/preview.mp4", "cut/._cut.MP4")
    touch(tmp_path, "videos/AbCdEfGhI_1.webm", "frames/stills/0.jpg", "rgbd/rgb/0.png")
    touch(tmp_path, "card 1/DJI_0001.MP4", "card 2/DJI_0001.MP4", "cafe\u0301 v1.2.mov")
    (tmp_path / "README.txt").write_text(f"{URL}\n{URL}\n")
    (tmp_path / "card 1/DJI_0001.txt").write_text("A flight over 2 lakes.")
    (tmp_path / "groundtruth.txt").write_text("1.5 0 0 0 0 0 0 1\n")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert pairs(tmp_path) == {
        "cut": "cut/cut.MP4",
        "one": "videos/AbCdEfGhI_1.webm",
        "two": "videos/AbCdEfGhI_1.webm",
        "stills": "frames/stills",
        "rgbd": "rgbd/rgb",
        "card 1/DJI_0001": "card 1/DJI_0001.MP4",
        "card 2/DJI_0001": "card 2/DJI_0001.MP4",
        "caf\u00e9 v1.2": "cafe\u0301 v1.2.mov",
    }
    splits = {source.id: source.split_name for source in find_sources(tmp_path)}
    assert (splits["one"], splits["two"], splits["cut"]) == ("train", "test", None)


def test_depth_is_not_taken_for_frames_in_a_dataset_that_is_sorted_by_kind(tmp_path):
    write_poses(tmp_path / "poses/a.txt", [0], URL)
    touch(tmp_path, "videos/AbCdEfGhI_1.mp4", "depth/a/0.png", "masks/a.mp4")
    assert pairs(tmp_path) == {"a": "videos/AbCdEfGhI_1.mp4"}


def test_an_unreadable_text_costs_only_its_own_clip(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    for name in ("a.txt", "notes.txt"):
        (tmp_path / name).symlink_to(tmp_path / "gone")
    broken, fine = find_sources(tmp_path)
    assert (fine.id, fine.reference()) == ("b", None)
    with pytest.raises(OSError, match=r"a\.txt"):
        broken.reference()


def test_a_single_file_is_paired_within_its_folder(tmp_path):
    write_poses(tmp_path / "a.txt", [0])
    touch(tmp_path, "a.mp4", "b.mp4", "notes.md")
    assert pairs(tmp_path, tmp_path / "b.mp4") == {"b": "b.mp4"}
    for name in ("a.txt", "a.mp4"):
        (source,) = find_sources(tmp_path / name)
        assert source.files() == [tmp_path / "a.txt", tmp_path / "a.mp4"]
    for name in ("notes.md", "absent"):
        with pytest.raises(InputError, match=name):
            find_sources(tmp_path / name)


def test_what_cannot_be_paired_or_told_apart_says_why(tmp_path):
    write_poses(tmp_path / "lonely.txt", [0], URL)
    write_poses(tmp_path / "train/twice.txt", [0])
    write_poses(tmp_path / "test/twice.txt", [1])
    write_poses(tmp_path / "train/copied.txt", [0])
    write_poses(tmp_path / "backup/copied.txt", [0])
    touch(tmp_path, "twice.mp4", "copied.mp4", "bare.mp4", "bare.mov")
    faults = {source.id: source.fault for source in find_sources(tmp_path)}
    assert isinstance(faults["lonely"], MissingVideoError)
    assert "lonely or AbCdEfGhI_1" in str(faults["lonely"])
    assert all(name in str(faults["twice"]) for name in ("train/twice.txt", "test/twice.txt"))
    assert all(name in str(faults["bare"]) for name in ("bare.mp4", "bare.mov"))
    assert faults["copied"] is None


def test_frames_are_matched_by_time(tmp_path):
    wanted = [150, 151, 153, 170]
    jitter = np.array([900, -700, 0, 300])
    timestamps = np.rint(np.array(wanted) * (1e6 / NTSC)).astype(int) + jitter
    write_numbered(tmp_path / "Title [AbCdEfGhI_1].mp4", 180, fps=NTSC, options={"g": "50"})
    write_numbered(tmp_path / "cut.mp4", 30, fps=NTSC)
    (tmp_path / "stills").mkdir()
    for number, timestamp in enumerate(timestamps):
        cv2.imwrite(str(tmp_path / f"stills/{timestamp}.jpg"), numbered(number))
    for name in ("whole", "cut", "stills"):
        write_poses(tmp_path / f"{name}.txt", timestamps, URL)
    cut, stills, whole = find_sources(tmp_path)
    assert frames_of(whole) == (wanted, wanted)
    assert frames_of(cut) == ([0, 1, 3, 20], [0, 1, 3, 20])
    assert frames_of(stills) == ([0, 1, 2, 3], [0, 1, 2, 3])

    still = tmp_path / f"stills/{timestamps[2]}.jpg"
    still.write_bytes(still.read_bytes()[:-200])
    with pytest.raises(VideoError, match=still.name):
        frames_of(stills)
    still.unlink()
    with pytest.raises(TimestampError, match=str(timestamps[2])):
        frames_of(stills)


@pytest.mark.parametrize(
    ("timestamps", "cause"),
    [([0, 400_000], "no frame at timestamp 400000"), ([0, 10_000, 33_333], "frame rate is lower")],
)
def test_poses_without_frames_are_refused(tmp_path, timestamps, cause):
    write_numbered(tmp_path / "a.mp4", 10)
    write_poses(tmp_path / "a.txt", timestamps)
    with pytest.raises(TimestampError, match=cause):
        frames_of(find_sources(tmp_path)[0])


def test_each_shared_clip_has_a_frame_for_every_pose(shared_data):
    sources = find_sources(shared_data / "clips")
    assert [source.id for source in sources] == sorted(
        p.name for p in (shared_data / "clips").iterdir()
    )
    for source in sources:
        timestamps = source.reference().timestamps_us
        assert source.media.locate(timestamps)[0].tolist() == list(range(len(timestamps)))


@pytest.fixture
def opened(monkeypatch):
    names, open_file = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: names.append(path.name) or open_file(path, *a, **k)
    )
    return names


def test_a_dataset_of_cut_clips_is_paired_unread_and_its_captions_are_no_poses(tmp_path, opened):
    posed, bare = "0" * 16, "f" * 16
    write_poses(tmp_path / f"{posed}.txt", range(20), URL)
    (tmp_path / f"{bare}.txt").write_text("A hall.")
    touch(tmp_path, f"{posed}.mp4", f"{bare}.mp4")
    opened.clear()
    assert [(each.id, bool(each.pose_file)) for each in find_sources(tmp_path)] == [
        (posed, True),
        (bare, False),
    ]
    assert opened == [f"{bare}.txt"]
    touch(tmp_path, "uncut/AbCdEfGhI_1.mp4")
    assert list(pairs(tmp_path)) == [posed, bare]


def test_a_cache_spares_reading_all_but_what_changed(tmp_path, opened):
    root, file = tmp_path / "input", tmp_path / "cache.json"
    touch(root, "AbCdEfGhI_1.mp4", "ZyXwVuTsR_2.mp4")
    for name in "ab":
        write_poses(root / f"{name}.txt", [0], URL)
    file.write_text('{"torn": [tr')
    first = find_sources(root, cache := ReadCache(file))
    cache.save()
    write_poses(root / "b.txt", [0], "https://youtu.be/ZyXwVuTsR_2")
    cache = ReadCache(file)
    opened.clear()
    same, changed = find_sources(root, cache)
    assert opened == ["b.txt"]
    assert (same, changed.media.path.name) == (first[1], "ZyXwVuTsR_2.mp4")


def test_of_videos_with_one_name_the_nearest_is_taken(tmp_path):
    write_poses(tmp_path / "set/poses/test/a.txt", [0])
    touch(tmp_path, "a.mp4", "set/videos/train/a.mp4", "set/videos/test/a.mp4")
    sources = find_sources(tmp_path)
    assert [each.media_name for each in sources if each.pose_file] == ["set/videos/test/a.mp4"]
