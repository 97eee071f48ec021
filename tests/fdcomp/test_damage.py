import contextlib
import struct
import zlib

import numpy as np
import pytest

import fdcomp
from tests.fdcomp.scenes import scene

VIDEO = scene(shape=(2, 24, 40))
BLOB = fdcomp.dumps(VIDEO, max_rel_error=0.004)


def flipped(blob, bit):
    changed = bytearray(blob)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def sealed(blocks, shape, type_code=3, version=1):
    """A file with correct checksums around any frames."""
    header = struct.pack("<4sHHIId", b"\x89FDC", version, type_code, *shape[-2:], 0)
    tail = b"".join(struct.pack("<II", len(block), zlib.crc32(block)) for block in blocks)
    tail += struct.pack(f"<{len(shape)}I", *shape[:-2], len(blocks), len(shape) - 2)
    return (
        header + b"".join(blocks) + tail + struct.pack("<I", zlib.crc32(header + tail)) + b"\x89FDC"
    )


def only_frame(depth, bound):
    return fdcomp.dumps(depth, max_rel_error=bound)[24:-24]


@pytest.mark.parametrize("blob", [BLOB, fdcomp.dumps(VIDEO, "trvl")], ids=["fdc", "trvl"])
def test_every_truncation_and_any_extra_byte_is_refused(blob):
    for damaged in [*(blob[:size] for size in range(len(blob))), blob + b"\0", blob + blob]:
        with pytest.raises(fdcomp.FormatError):
            fdcomp.loads(damaged)


def test_every_flipped_bit_is_refused():
    for bit in range(8 * len(BLOB)):
        with pytest.raises(fdcomp.FormatError):
            fdcomp.loads(flipped(BLOB, bit))


def test_the_error_names_the_file_and_frame_and_other_frames_still_load(tmp_path):
    path = tmp_path / "walk.dep"
    path.write_bytes(flipped(BLOB, 8 * 100))
    with pytest.raises(fdcomp.FormatError, match=r"walk\.dep: frame 0 is damaged"):
        fdcomp.load(path)
    assert np.array_equal(fdcomp.load(path, frames=1), fdcomp.loads(BLOB, 1))


@pytest.mark.parametrize("bound", [None, 0.004])
def test_damage_behind_a_correct_checksum_is_safe(bound):
    frame = only_frame(VIDEO[0], bound)
    expected = fdcomp.loads(sealed([frame], (24, 40)))
    refused = 0
    for bit in range(0, 8 * len(frame), 5):
        try:
            assert fdcomp.loads(sealed([flipped(frame, bit)], (24, 40))).shape == (24, 40)
        except fdcomp.FormatError:
            refused += 1
    assert refused > 100
    assert np.array_equal(fdcomp.loads(sealed([frame], (24, 40))), expected)


def test_damaged_trvl_is_safe():
    blob = fdcomp.dumps(VIDEO, "trvl")
    for bit in [*range(400), *range(400, 8 * len(blob), 7)]:
        with contextlib.suppress(fdcomp.FormatError):
            assert fdcomp.loads(flipped(blob, bit)).size < 10 * VIDEO.size


@pytest.mark.parametrize(
    ("blob", "message"),
    [
        (sealed([b"\0" * 5], (1, 1), version=2), "version 2"),
        (sealed([b"\0" * 5], (1, 1), type_code=4), "type"),
        (sealed([b"\0" * 5], (1 << 31, 1 << 31)), "limits"),
        (sealed([b"\0" * 5], (5, 1, 1)), "index"),
        (sealed([b"\0" * 5], (8192, 8192)), "frame 0 is invalid"),
        (sealed([b"\1"] * 1000, (1000, 8192, 8192)), "max_bytes"),
        (b"!(999999999, 999999999); int16; TRVL\n", "limits"),
        (b"!(1000, 8192, 8192); int16; TRVL\n" + bytes(4000), "max_bytes"),
        (b"!(2, 2); object; TRVL\n", "header"),
        (b"\x93NUMPY" + bytes(100), "not a depth file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_impossible_headers(blob, message):
    with pytest.raises(fdcomp.FormatError, match=message):
        fdcomp.loads(blob)


def test_max_bytes_counts_the_wanted_frames():
    assert fdcomp.loads(BLOB, [1], max_bytes=VIDEO[0].nbytes).shape == (1, 24, 40)
    with pytest.raises(fdcomp.FormatError, match="max_bytes"):
        fdcomp.loads(BLOB, max_bytes=VIDEO[0].nbytes)
