"""Every release reads format version 1. Never write this shard anew, nor change these values."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import clipset

GOLDEN = Path(__file__).parent / "golden/version_1.parquet"
COLOURS = [[126.5, 113.0, 91.6], [137.3, 117.2, 88.7], [142.3, 120.6, 97.0]]


@pytest.fixture
def shard(tmp_path):
    (tmp_path / "shards").mkdir()
    return Path(shutil.copy(GOLDEN, tmp_path / "shards"))


def test_a_shard_of_version_1_reads_as_it_did(shard):
    (clip,) = clipset.open(shard.parents[1])
    assert (clip.id, clip.caption, clip.split) == ("room", "A furnished room.", "train")
    assert (clip.source, clip.source_url) == ("room.mp4", "rendered room 3")
    assert (clip.scale_source, clip.depth_cameras) == ("reference", "reference")
    assert (clip.flags, clip.motion) == (("undistorted",), ("truck", "pan", "orbit"))
    assert (clip.scores["seconds"], clip.provenance) == (1.6, {"geometry": "rendered"})
    assert clip.timestamps_us.tolist() == list(range(0, 1_800_000, 200_000))
    assert clip.source_frames.tolist() == list(range(9))
    for array, shape, checksum in [
        (clip.camera_from_world, (9, 4, 4), 1224319772),
        (clip.reference_camera_from_world, (9, 4, 4), 1224319772),
        (clip.intrinsics, (9, 3, 3), 3540056715),
        (clip.reference_intrinsics, (9, 3, 3), 3540056715),
        (clip.depth(), (9, 16, 24), 2104068528),
        (clip.confidence(), (9, 16, 24), 3034686694),
    ]:
        assert (array.shape, zlib.crc32(array.tobytes())) == (shape, checksum)
    assert clip.frames().shape == (9, 16, 24, 3)
    # The conversion to RGB may round another way on another processor.
    np.testing.assert_allclose(clip.frames([8, 3, 0])[:, 10:, :6].mean((1, 2)), COLOURS, atol=1)


def test_a_version_from_the_future_is_refused(shard):
    pq.write_table(
        pq.read_table(GOLDEN).replace_schema_metadata({"c2v.format_version": "99"}), shard
    )
    with pytest.raises(clipset.InputError, match="format version 99; upgrade"):
        clipset.open(shard.parents[1])
