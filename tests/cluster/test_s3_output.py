"""An output on a real S3 server: reading, writing, and what goes wrong."""

import asyncio
import os
import socket
import threading
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import clipset
import fdcomp
from benchmarks.local_s3 import ACCESS_KEY, READER_KEY, SECRET_KEY
from clipset.errors import InputError, StorageError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.cells import extent
from clipset.store.damage import set_aside_damaged
from clipset.store.folder import DatasetFolder, append_record, read_records, write_records
from clipset.store.shards import ShardError, ShardWriter
from clipset.store.storage import object_path, store
from clipset.store.upkeep import tidy
from tests.clipset.rows import renamed
from tests.cluster.s3_relay import Relay


@pytest.fixture(scope="module")
def row():
    return tour_row(render_tour(0, 3, 32, 48), "room")


@pytest.fixture
def relay(s3_server, monkeypatch):
    with closing(Relay(s3_server.port)) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay


def keys(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.files_below())


def test_long_listings_and_long_footers_are_read_to_their_ends(bucket, row, monkeypatch):
    ids = [f"{number:03d}" for number in range(80)]
    with DatasetFolder(bucket).locked():
        writer = ShardWriter(DatasetFolder(bucket))
        for number, clip_id in enumerate(ids):
            writer.add(renamed(row, clip_id))
            if number >= len(ids) - 5:
                writer.roll()
    monkeypatch.setattr(object_path, "PAGE_KEYS", 2)
    assert clipset.open(bucket).ids == ids


@pytest.mark.parametrize("codec", ["fdc", "trvl"])
def test_a_read_fetches_little_more_than_it_uses(bucket, relay, row, codec):
    depth = np.random.default_rng(0).uniform(1, 9, (40, 256, 256)).astype(np.float16)
    blob = fdcomp.dumps(depth, codec)
    write_rows(bucket, [renamed(row, name, depth=blob, frame_count=40) for name in "ab"])
    (bucket / "meta/index.arrow").unlink()
    relay.downloaded = 0
    clip = clipset.open(bucket)["b"]
    assert relay.downloaded < len(blob) / 8

    relay.requests = relay.downloaded = 0
    assert clip.trajectory(prefer_reference=True) and clip.provenance and clip.blob("video")
    assert relay.requests == 2
    assert np.array_equal(clip.depth([30, 3, 4]), fdcomp.loads(blob, [30, 3, 4]))
    assert relay.requests <= 6
    assert relay.downloaded < len(blob) * {"fdc": 0.1, "trvl": 1.1}[codec]


def test_logs_are_whole_files_that_grow_across_runs(bucket):
    output = DatasetFolder(bucket)
    with output.locked():
        append_record(output.captions, {"n": 0})
        write_records(output, output.captions, [{"n": 1}])
        append_record(output.captions, {"n": 2})
        assert read_records(output.captions) == [{"n": 1}, {"n": 2}]
    with pytest.raises(KeyboardInterrupt), output.locked():
        append_record(output.captions, {"n": 3})
        raise KeyboardInterrupt
    assert read_records(output.captions) == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert keys(bucket) == ["meta/captions.jsonl"]


def test_a_broken_upload_leaves_nothing(bucket, relay, row):
    output = DatasetFolder(bucket)
    with output.locked():
        writer = ShardWriter(output)
        writer.add(renamed(row, "large", depth=bytes(12 << 20)))
        relay.upload_allowance = 9 << 20
        with pytest.raises(StorageError, match="no answer from 127"):
            writer.roll()
        relay.upload_allowance = float("inf")
        writer.roll()
    assert keys(bucket) == []
    assert store.store_of(bucket).driver.list_multipart_uploads(bucket.bucket) == []


def test_a_short_outage_is_ridden_out(bucket, relay, row, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("[default]\nmax_attempts = 1\n")  # So the retries are ours.
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    output, blob = DatasetFolder(bucket), os.urandom(1 << 20)
    with output.locked():
        writer = ShardWriter(output)
        writer.add(renamed(row, "large", depth=blob))
        relay.upload_allowance = len(blob) // 2
        threading.Timer(0.5, setattr, (relay, "upload_allowance", float("inf"))).start()
        writer.roll()
    assert clipset.open(bucket)[0].blob("depth") == blob


def test_a_request_that_alone_keeps_failing_is_given_up(bucket, monkeypatch):
    monkeypatch.setattr(store, "OUTAGE_S", 0.5)
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")

    connection = store.store_of(bucket)

    async def fail_among_successes(*_):
        await asyncio.to_thread(bucket.is_dir)
        raise ConnectionResetError

    monkeypatch.setattr(connection, "read", fail_among_successes)
    with pytest.raises(StorageError, match="no answer"):
        (bucket / "file").read_bytes()


def test_an_outage_is_not_taken_for_damage(bucket, row, monkeypatch):
    write_rows(bucket, [row])
    clips, output = clipset.open(bucket), DatasetFolder(bucket)
    file = output.shard_files()[0].open()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        through_arrow = pa.PythonFile(file)
        for read in clips[0].frames, clips[0].depth, through_arrow.read, output.shard_names:
            with pytest.raises(StorageError, match=f"^s3://.*: no answer from {address}"):
                read()


def test_damage_is_named_and_set_aside(bucket, row):
    write_rows(bucket, [renamed(row, name) for name in "ab"])
    clips, output = clipset.open(bucket), DatasetFolder(bucket)
    (shard,), (offset, _) = output.shard_files(), extent(clips.table["extents"][1].as_py(), "video")
    shard.write_bytes(cut := shard.read_bytes()[: offset + 100])
    for read in clips["b"].frames, clips["b"].depth, lambda: tidy(output):
        with pytest.raises(ShardError, match=shard.name):
            read()
    with output.locked():
        assert set_aside_damaged(output)[0][2:] == (1, 1)
    assert clipset.open(bucket).ids == ["a"]
    assert (output.damaged / shard.name).read_bytes() == cut


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "dummy-wrong"}, "refuses access"),
        ({"AWS_ACCESS_KEY_ID": "dummy-unknown"}, "refuses access"),
        ({"AWS_ACCESS_KEY_ID": READER_KEY}, "refuses access"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "no credentials"),
        ({"AWS_PROFILE": "absent"}, "cannot use the AWS settings"),
    ],
)
def test_bad_settings_get_a_line_without_keys(bucket, row, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(StorageError, match=cause) as raised:
        write_rows(bucket, [row])
    message = str(raised.value)
    assert message.startswith(str(bucket)) and "\n" not in message
    assert not any(key in message for key in (ACCESS_KEY, SECRET_KEY, "dummy"))


def test_keys_may_come_from_a_profile(bucket, row, monkeypatch, tmp_path):
    profile = f"[mine]\naws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}\n"
    (tmp_path / "keys").write_text(profile)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_PROFILE", "mine")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)
    write_rows(bucket, [row])
    assert clipset.open(bucket).ids == ["room"]


def test_reading_needs_no_right_to_write(bucket, row, monkeypatch):
    write_rows(bucket, [row])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_KEY)
    assert clipset.open(bucket)[0].frames().shape == (3, 32, 48, 3)
    with pytest.raises(InputError, match="not a dataset"):
        clipset.open(bucket / "elsewhere")


def test_captions_reach_the_shards_beside_an_open_reader(bucket, row):
    write_rows(bucket, [renamed(row, name) for name in "ab"])
    reader, output = clipset.open(bucket), DatasetFolder(bucket)
    with output.locked():
        record = {"id": "b", "digest": reader["b"].digest, "caption": "New.", "made_by": "model"}
        append_record(output.pending_captions, record)
        tidy(output)
    (shard,) = output.shard_files()
    assert pq.read_table(pa.BufferReader(shard.read_bytes()))["caption"][1].as_py() == "New."
    assert not output.pending_captions.exists()
    assert reader["b"].blob("video") == row["video"][0].as_py()
