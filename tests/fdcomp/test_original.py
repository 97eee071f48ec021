"""fdcomp in place of the original FDCOMP library."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import fdcomp
from tests.fdcomp.scenes import scene

VIDEO = scene("float16", (6, 30, 41))


@pytest.mark.parametrize("name", ["frame_float16", "video_float16", "video_float32", "video_int16"])
def test_its_files_are_read_and_written_alike(shared_data, name):
    path = shared_data / "depth" / "fdcomp-files" / f"{name}.dep"
    arrays = np.load(path.with_suffix(".npz"))
    assert_array_equal(fdcomp.load(path), arrays["decoded"], strict=True)
    assert fdcomp.dumps(arrays["source"], "trvl") == path.read_bytes()


def test_the_classes_work_frame_by_frame():
    encoder = fdcomp.EncoderTRVL(frame_size=30 * 41, change_threshold=10, invalidation_threshold=2)
    decoder = fdcomp.DecoderTRVL(frame_size=30 * 41)
    blocks = [encoder.encode(frame, keyframe=False) for frame in VIDEO]
    frames = [np.reshape(decoder.decode(block), (30, 41)).view(np.float16) for block in blocks]
    assert_array_equal(frames[0], VIDEO[0])
    assert_array_equal(frames, fdcomp.loads(fdcomp.dumps(VIDEO, "trvl")))


def test_trvl_holds_small_changes_and_brief_holes():
    pixel = np.array([100, 110, 111, 0, 111, 0, 0, 5], np.int16).reshape(-1, 1, 1)
    decoded = fdcomp.loads(fdcomp.dumps(pixel, "trvl"))
    assert decoded.ravel().tolist() == [100, 100, 111, 111, 111, 111, 0, 5]


@given(arrays(np.uint16, (3, 5, 9), elements=st.integers(0, 65535) | st.just(0)))
def test_trvl_without_thresholds_is_exact(depth):
    blob = fdcomp.dumps(depth, "trvl", change_threshold=0, invalidation_threshold=1)
    assert_array_equal(fdcomp.loads(blob), depth, strict=True)


@given(
    st.lists(st.tuples(st.integers(-32768, 32767) | st.just(0), st.integers(1, 700)), max_size=9)
)
def test_rvl_is_exact(runs):
    values = [value for value, length in runs for _ in range(length)]
    assert fdcomp.RVLDecompress(fdcomp.RVLCompress(values), len(values)) == values


def test_rvl_nibbles():
    # Two zeros and two others, with steps of 5 and -1: the numbers 2, 2, 10 and 1.
    assert fdcomp.CompressRVL([0, 0, 5, 4]) == struct.pack("<I", 0x22A11000)


def test_encoders_and_decoders_as_arguments(tmp_path):
    path = tmp_path / "a.dep"
    fdcomp.save(VIDEO, path, encoder=fdcomp.EncoderRVL(30 * 41), suppress_warnings=True)
    assert_array_equal(fdcomp.load(path, fdcomp.DecoderRVL(30 * 41)), VIDEO)
    assert fdcomp.dump(VIDEO[0], fdcomp.EncoderRVL(30 * 41)) in path.read_bytes()
    with pytest.raises(fdcomp.FormatError, match="holds rvl, not trvl"):
        fdcomp.load(path, "trvl")


def test_an_encoder_can_write_a_second_file():
    encoder = fdcomp.EncoderTRVL(30 * 41)
    assert fdcomp.dumps(VIDEO, encoder) == fdcomp.dumps(VIDEO, encoder)


def test_keyframes_in_the_header():
    encoder = fdcomp.EncoderTRVL(30 * 41)
    blocks = [encoder.encode(frame, keyframe=index % 3 == 0) for index, frame in enumerate(VIDEO)]
    blob = b"!(6,30,41); short; TRVL; [0,3]\n"
    blob += b"".join(struct.pack(">I", len(block)) + block for block in blocks)
    assert_array_equal(fdcomp.loads(blob, 3).view(np.float16), VIDEO[3])


def test_nothing_is_lost_silently():
    with pytest.raises(ValueError, match="65504"):
        fdcomp.dumps(np.full((2, 2), 1e5, np.float32), "trvl")
    with pytest.raises(ValueError, match="32767"):
        fdcomp.RVLCompress([40000])
    with pytest.raises(ValueError, match="takes 4 pixels, not 1230"):
        fdcomp.EncoderTRVL(4).encode(VIDEO[0])
