"""Input that is too large is refused from its header, and a failing disk blames no file."""

import errno
import io
import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from annotate import Settings
from annotate.planning import clips as planning
from clipset.errors import InputError, VideoError
from clipset.formats.reading import find_sources
from clipset.images import resize
from clipset.video import read_video
from clipset.video.image_files import decode_image
from tests.annotate.plans import plan
from tests.clipset import videos


def outcome_of(path):
    (outcome,) = planning.plan_together(find_sources(path), Settings())
    return outcome


def test_a_frame_that_is_too_wide(tmp_path):
    videos.write(tmp_path / "a.mp4", [np.zeros((16, 8208, 3), np.uint8)])
    assert "a.mp4: 8208x16 is past the limit of 8192" in str(outcome_of(tmp_path))


@pytest.mark.parametrize("side", [16_385, 60_000])
def test_an_image_that_is_too_large_is_not_decoded(side):
    png = cv2.imencode(".png", videos.numbered(0))[1].tobytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    claiming = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    with pytest.raises(VideoError, match="a: past the limit of 16384"):
        decode_image(claiming, "a")


def test_a_photograph_of_200_megapixels_is_read(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "0.jpg")
    for name in ("1.jpg", "2.jpg"):
        os.link(tmp_path / "0.jpg", tmp_path / name)
    (source,) = find_sources(tmp_path)
    (frame,) = source.media.read([0], 640)
    assert frame.shape == (480, 640, 3) and (frame == 90).all()


def test_a_large_jpeg_that_is_decoded_small_shows_the_same():
    picture = cv2.resize(
        np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype="u1"), (512, 384)
    )
    encoded = cv2.imencode(".jpg", picture)[1].tobytes()
    small, whole = (decode_image(encoded, "a", shrunk_to=size) for size in (64, None))
    assert np.abs(small.astype(int) - resize(whole, 96, 128)).mean() < 1
    with pytest.raises(VideoError, match="truncated"):
        decode_image(encoded[:-900], "a", shrunk_to=64)


def test_an_image_file_that_is_too_large(tmp_path):
    videos.write_poses(tmp_path / "a/a.txt", [0])
    (tmp_path / "a/0.png").touch()
    os.truncate(tmp_path / "a/0.png", 1025 << 20)
    (source,) = find_sources(tmp_path)
    with pytest.raises(VideoError, match=r"0\.png: past the limit of 1 GiB"):
        source.media.read([0], None)


def test_a_video_that_is_too_long(tmp_path):
    videos.write_numbered(tmp_path / "a.mkv", 2, times_s=[0, 25 * 3600])
    assert "a.mkv: 25.0 hours is past the limit of 24" in str(outcome_of(tmp_path))


def test_a_video_file_that_is_too_large(tmp_path):
    path = videos.write_numbered(tmp_path / "a.mp4", 2)
    os.truncate(path, (1 << 40) + 1)  # A hole, which takes no space.
    outcome = outcome_of(tmp_path)
    path.unlink()
    assert "a.mp4: past the limit of 1 TiB" in str(outcome)


def test_too_many_poses(tmp_path):
    line = " 0.5 0.9 0.5 0.5 0 0 1 0 0 0 0 1 0 0 0 0 1 0\n"
    (tmp_path / "a.txt").write_text("".join(f"{number}{line}" for number in range(20_001)))
    (tmp_path / "a.mp4").touch()
    assert "a.txt: past the limit of 20000 poses" in str(outcome_of(tmp_path))


class FailingDisk(io.FileIO):
    good_reads = 0
    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # These go through `readinto`.

    def readinto(self, buffer):
        FailingDisk.good_reads -= 1
        if FailingDisk.good_reads == -1:
            raise OSError(errno.EIO, "Input/output error")
        return super().readinto(memoryview(buffer)[:4096])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_read_that_fails_anywhere_is_not_taken_for_damage(tmp_path, monkeypatch, name):
    frames = np.random.default_rng(0).integers(256, size=(12, 64, 96, 3), dtype=np.uint8)
    path = videos.write(tmp_path / name, frames)
    expected = read_video(path)
    monkeypatch.setattr(Path, "open", lambda path, mode: io.BufferedReader(FailingDisk(path)))
    failures = 0
    for good_reads in range(0, 60, 3):
        monkeypatch.setattr(FailingDisk, "good_reads", good_reads)
        try:
            assert np.array_equal(read_video(path), expected)
        except OSError as error:
            assert error.errno == errno.EIO and not isinstance(error, InputError)
            failures += 1
    assert failures > 3


@pytest.mark.parametrize("name", ["a.txt", "a.torch"])
def test_a_file_that_cannot_be_read_while_listing_is_named(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(bytes(100))

    def failing(path, mode, *_):
        FailingDisk.good_reads = 0
        return io.BufferedReader(FailingDisk(path))

    monkeypatch.setattr(Path, "open", failing)
    assert outcome_of(tmp_path).errno == errno.EIO


def test_a_video_waits_for_a_pose_file_that_cannot_be_read(tmp_path, monkeypatch):
    link = "https://www.youtube.com/watch?v=AbCdEfGhI_1"
    videos.write_poses(tmp_path / "0123456789abcdef.txt", [0], link)
    videos.write_numbered(tmp_path / "AbCdEfGhI_1.mp4", 2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, *_: io.BufferedReader(FailingDisk(path)))
        patch.setattr(FailingDisk, "good_reads", 0)
        _, video = find_sources(tmp_path)
    with pytest.raises(OSError, match=r"may be the video of .*0123456789abcdef\.txt"):
        plan(video)
    assert [source.id for source in find_sources(tmp_path)] == ["0123456789abcdef"]
