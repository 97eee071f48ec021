import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipset.errors import VideoError
from clipset.video import frame_times_us, frames_at, read_video
from clipset.video.clip_video import (
    GROUP_FRAMES,
    decode_frames,
    decode_in_turn,
    encode_piece,
    join_pieces,
)

PIECES = (1, 2, 19, 8, 9)


def psnr(first, second):
    return 10 * np.log10(255**2 / np.mean((first.astype(float) - second) ** 2))


@pytest.fixture(scope="module")
def source(shared_data):
    path = shared_data / "clips/018f7907401f2fef/018f7907401f2fef.mp4"
    return np.stack(list(frames_at(path, frame_times_us(path)[: sum(PIECES)], 200)))


@pytest.fixture(scope="module")
def times():
    return 5_000_000 + np.cumsum(np.random.default_rng(0).integers(500, 400_000, sum(PIECES)))


@pytest.fixture(scope="module")
def video(source, times):
    return join_pieces(map(encode_piece, np.split(source, np.cumsum(PIECES)[:-1])), times)


def test_it_is_an_ordinary_mp4_timed_like_the_clip(video, times, tmp_path):
    path = tmp_path / "video.mp4"
    path.write_bytes(video)
    assert frame_times_us(path).tolist() == (times - times[0]).tolist()
    with av.open(path) as container:
        keyframes = [n for n, frame in enumerate(container.decode(video=0)) if frame.key_frame]
    assert np.diff([*keyframes, len(times)]).max() <= GROUP_FRAMES
    assert min(map(psnr, read_video(path), decode_frames(video, range(len(times))))) > 44


def test_frames_keep_their_colours(video, source):
    decoded = decode_frames(video, range(len(source)))
    assert min(map(psnr, decoded, source)) > 33
    assert np.abs((decoded.astype(float) - source).mean(axis=(0, 1, 2))).max() < 0.5


@given(st.lists(st.integers(0, sum(PIECES) - 1), max_size=6))
def test_any_frames_in_any_order_equal_a_full_decode(video, numbers):
    assert np.array_equal(
        decode_frames(video, numbers), decode_frames(video, range(sum(PIECES)))[numbers]
    )


def test_a_single_frame_is_a_video(source, tmp_path):
    (tmp_path / "one.mp4").write_bytes(join_pieces([encode_piece(source[:1])], np.array([7])))
    assert len(read_video(tmp_path / "one.mp4")) == 1


@pytest.mark.parametrize("step", [1, 3, 11])
def test_frames_decoded_in_turn_are_the_same(video, step):
    numbers = range(1, sum(PIECES), step)
    assert np.array_equal(list(decode_in_turn(video, numbers)), decode_frames(video, numbers))


@pytest.mark.parametrize("decode", [decode_frames, decode_in_turn])
def test_damage_is_an_error(video, decode):
    middle = len(video) // 2
    with pytest.raises(VideoError, match="damaged"):
        list(decode(video[:middle] + bytes(4000) + video[middle + 4000 :], range(sum(PIECES))))


@pytest.mark.parametrize("step_us", [1, 1001, 600_000_000])
def test_no_frame_is_lost_at_any_rate(source, step_us):
    piece = encode_piece(source[:10, :16, :16])
    video = join_pieces([piece], np.arange(10) * step_us)
    assert np.array_equal(decode_frames(video, range(10)), decode_frames(piece, range(10)))
