import pyarrow as pa
import pyarrow.parquet as pq

import clipset
from clipset.room import render_tour
from clipset.room.dataset import tour_row
from clipset.store.folder import DatasetFolder
from clipset.store.schema import BLOBS
from clipset.store.shards import ShardWriter
from tests.clipset.rows import renamed


def test_shards_roll_by_bytes_and_their_blobs_have_64_bit_offsets(tmp_path):
    row, output = tour_row(render_tour(0, 2, 18, 32), "room"), DatasetFolder(tmp_path)
    with output.locked():
        writer = ShardWriter(output, max_bytes=int(1.5 * row.nbytes))
        for name in "abcde":
            writer.add(renamed(row, name))
        writer.roll()
    shards = [pq.read_table(path) for path in sorted(tmp_path.glob("shards/*"))]
    assert [len(shard) for shard in shards] == [2, 2, 1]
    assert {shards[0].schema.field(name).type for name in BLOBS} == {pa.large_binary()}
    assert list(clipset.open(tmp_path).ids) == list("abcde")
