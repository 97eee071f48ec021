"""What every cloud's store must do: on SeaweedFS, on Azurite and on a mock of Google's API."""

import asyncio
import base64
import multiprocessing
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.asyn import sync

import clipset
from benchmarks.local_s3 import free_ports
from clipset.errors import InputError, StorageError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.damage import set_aside_damaged
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.shards import ShardWriter
from clipset.store.storage import file_state, lease, locate, object_path, storage_environment
from clipset.store.storage.store import ABSENT, store_of
from clipset.store.upkeep import tidy
from tests.clipset import edits
from tests.clipset.rows import renamed
from tests.cluster.gcs_mock import GoogleMock
from tests.cluster.s3_relay import Relay
from tests.cluster.test_s3_output import keys

AZURE_KEY = base64.b64encode(b"dummy-azure-key").decode()
RENEW_S = 0.5
HOLDER = f"""
import sys
from clipset.store.folder import DatasetFolder, append_record
from clipset.store.storage import lease, locate
lease.RENEW_S = {RENEW_S}
output = DatasetFolder(locate(sys.argv[1]))
with output.locked(), output.writing(output.shards / "late.parquet") as shard:
    shard.write(b"late")
    append_record(output.captions, {{"late": True}})
    print("holding", flush=True)
    input()
"""


@contextmanager
def holder(folder):
    """Another process, with the lock and an unfinished shard."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, str(folder)], text=True, **pipes) as other:
        try:
            assert other.stdout.readline() == "holding\n"
            yield other
        finally:
            other.kill()


def environment(**variables):
    """Without the user's own keys and proxies."""
    theirs = ("AZURE_", "GOOGLE_", "GCSFS_", "GCE_", "DO_NOT_TRACK")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(theirs) and not name.lower().endswith("_proxy")
    }
    return patch.dict(os.environ, kept | variables, clear=True)


def connection_string(port, key=AZURE_KEY):
    return f"AccountName=dummy;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/dummy"


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    if not shutil.which("azurite-blob"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("azurite-blob is not on PATH")
    (port,) = free_ports(1)
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    variables = {"AZURE_STORAGE_CONNECTION_STRING": connection_string(port)}
    options = {"cwd": tmp_path_factory.mktemp("azurite"), "stdout": subprocess.PIPE, "text": True}
    with (
        environment(AZURITE_ACCOUNTS=f"dummy:{AZURE_KEY}", **variables),
        subprocess.Popen(command, **options) as process,
    ):
        try:
            assert any("successfully listens" in line for line in process.stdout)
            driver = store_of(locate("az://clips")).driver
            sync(driver.loop, driver.service_client.create_container, "clips")
            yield port
        finally:
            process.kill()


@pytest.fixture(scope="module")
def google():
    """It stands in for the metadata server too, so that no look-up can leave this machine."""
    with GoogleMock("clips") as mock:
        address = f"127.0.0.1:{mock.server_port}"
        names = "STORAGE_EMULATOR_HOST", "GCE_METADATA_HOST", "GCE_METADATA_IP"
        with patch.dict(os.environ, dict.fromkeys(names, address) | {"no_proxy": "*"}):
            yield mock
        mock.shutdown()


@pytest.fixture(scope="module", autouse=True)
def servers(s3_server, azurite, google):
    """In this order, since the first two start from a cleaned environment."""


@pytest.fixture(params=["s3", "gs", "az"])
def folder(request):
    return locate(f"{request.param}://clips/{secrets.token_hex(4)}")


@pytest.fixture(scope="module")
def row():
    return tour_row(render_tour(0, 3, 32, 48), "room")


def test_names_stay_text_and_listings_agree_with_single_looks(folder, monkeypatch):
    monkeypatch.setattr(object_path, "PAGE_KEYS", 2)
    names = ["a b.txt", "a b/deep/er/x", "a b/é [1]*+%20?#{}.txt", "empty"]
    for name in names:
        (folder / name).write_bytes(name.removeprefix("empty").encode())
    assert [(folder / name).read_bytes().decode() for name in names] == [*names[:3], ""]
    states = {file: file_state(file) for file in folder.files_below()}
    assert states == {folder / name: file_state(folder / name) for name in names}
    assert sorted(each.name for each in folder.iterdir()) == ["a b", "a b.txt", "empty"]
    assert (folder / "a b").is_dir() and not (folder / "a b").is_file()
    assert not (folder / "a").exists()
    file = folder / names[0]
    assert file.read_ranges([(0, 1), (4, 99)]) == [b"a", b"txt"]
    with pytest.raises(OSError, match="Ends early"):
        file.read_ranges([(50, 99)])
    file.write_bytes(b"changed")
    assert file_state(file) != states[file]
    for _ in range(2):
        file.unlink()
    with pytest.raises(FileNotFoundError, match=r"a b\.txt"):
        file.read_bytes()


def test_a_write_on_a_condition_fails_once_another_has_come_first(folder):
    file = folder / "lock"
    file.write_bytes(b"first", if_version=ABSENT)
    first = file.stat()
    assert -2 < first.age_s < 20
    file.write_bytes(b"second", if_version=first.version)
    for stale in ABSENT, first.version:
        with pytest.raises(FileExistsError):
            file.write_bytes(b"late", if_version=stale)
    assert file.read_bytes() == b"second"
    second = file.stat()
    file.unlink()
    with pytest.raises((FileExistsError, FileNotFoundError)):
        file.write_bytes(b"late", if_version=second.version)


def compare(folder, local):
    for ours, theirs in zip(clipset.open(folder), clipset.open(local), strict=True):
        assert (ours.id, ours.caption) == (theirs.id, theirs.caption)
        assert ours.blob("video") == theirs.blob("video")
        assert np.array_equal(ours.depth([2, 0]), theirs.depth([2, 0]))
        assert np.array_equal(ours.camera_from_world, theirs.camera_from_world)


def test_a_dataset_equals_a_local_one_also_in_a_forked_child(folder, row, tmp_path):
    for place in folder, tmp_path:
        write_rows(place, [renamed(row, name) for name in "abc"])
        write_rows(place, [renamed(row, "b", caption="Again.")])  # The old shard is rewritten.
    child = multiprocessing.get_context("fork").Process(target=compare, args=(folder, tmp_path))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    DatasetFolder(folder).index.unlink()
    compare(str(folder), tmp_path)

    for shard in DatasetFolder(folder).shard_files():
        table, rewritten = pq.read_table(shard.open()), pa.BufferOutputStream()
        pq.write_table(table.append_column("mine", table["id"]), rewritten)
        shard.write_bytes(rewritten.getvalue().to_pybytes())
    with DatasetFolder(folder).locked():
        assert set_aside_damaged(DatasetFolder(folder)) == []
    compare(folder, tmp_path)


def test_a_reader_follows_pending_rows_twice_and_keeps_its_layer(folder, row):
    write_rows(folder, [renamed(row, name) for name in "ab"])
    dataset, reader = DatasetFolder(folder), clipset.open(folder)
    with dataset.locked():
        layer = LayerWriter(dataset, "mine", "1")
        layer.add(make_entry(reader["a"], {"count": 2, "array": np.arange(3)}, {}))
        layer.flush()
        for digest in "second", "third":
            writer = ShardWriter(dataset, folder=dataset.pending)
            writer.add(renamed(row, "b", origin=row["origin"][0].as_py() | {"digest": digest}))
            writer.roll()
            tidy(dataset)
            assert [clip.blob("video") for clip in reader] == [row["video"][0].as_py()] * 2
    clips = clipset.open(folder)
    assert clips["b"].digest == "third" and not dataset.pending.exists()
    assert clips.layer("mine")["count"].to_pylist() == [2, None]
    assert clips["a"].layer("mine")["array"].tolist() == [0, 1, 2]


def test_a_live_run_keeps_others_out_and_a_stalled_one_gives_way(folder, row, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", RENEW_S)
    with holder(folder) as other:
        with pytest.raises(InputError, match="another run is writing"):
            write_rows(folder, [row])
        other.send_signal(signal.SIGSTOP)  # To the server, the same as a killed one.
        write_rows(folder, [row])
        before = keys(folder)
        other.send_signal(signal.SIGCONT)
        assert "another run has taken it over" in other.communicate("\n")[1]
    assert keys(folder) == before
    assert len(before) == 2 and clipset.open(folder).ids == ["room"]


def test_of_runs_that_start_together_one_writes(folder, monkeypatch):
    # Retries as users have them: SeaweedFS can keep a rival's write waiting past the time limit.
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    monkeypatch.setattr(lease, "RENEW_S", RENEW_S)
    outcomes, together = [], threading.Barrier(6, timeout=60)

    def run():
        together.wait()
        try:
            with DatasetFolder(folder).locked():
                outcomes.append("wrote")
                together.wait()
        except InputError:
            outcomes.append("refused")
            together.wait()

    threads = [threading.Thread(target=run) for _ in range(together.parties)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert sorted(outcomes) == ["refused"] * 5 + ["wrote"]


def test_a_missing_bucket_is_named_and_not_created(folder, row):
    for act in lambda place: write_rows(place, [row]), clipset.open:
        with pytest.raises(StorageError, match="has no such bucket"):
            act(f"{folder.scheme}://mistyped/dataset")


def test_workers_get_the_keys_of_the_clouds_in_use_alone(tmp_path):
    assert list(storage_environment(tmp_path, locate("az://clips"), locate("gs://clips"))) == [
        "AZURE_STORAGE_CONNECTION_STRING",
        "STORAGE_EMULATOR_HOST",
    ]


def test_azure_names_wrong_keys_and_servers_without_a_secret(azurite, monkeypatch):
    wrong_key = base64.b64encode(b"dummy-wrong").decode()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for port, cause in (azurite, "refuses access"), (deaf.getsockname()[1], "no answer"):
            monkeypatch.setenv(
                "AZURE_STORAGE_CONNECTION_STRING", connection_string(port, wrong_key)
            )
            with pytest.raises(StorageError, match=f"^az://clips/a/.*: .*{cause}") as raised:
                clipset.open("az://clips/a")
            assert wrong_key not in str(raised.value) and "\n" not in str(raised.value)


def test_an_upload_to_azure_outlasts_a_short_outage(azurite, monkeypatch):
    file, content = locate("az://clips/large"), os.urandom(1 << 20)
    with closing(Relay(azurite)) as relay:
        port = relay.url.rpartition(":")[2]
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(port))
        assert not file.is_file()
        relay.upload_allowance = len(content) // 2
        threading.Timer(0.5, setattr, (relay, "upload_allowance", float("inf"))).start()
        file.write_bytes(content)
        assert file.read_bytes() == content


def test_googles_failures_keep_their_kinds(google, capfd, monkeypatch):
    monkeypatch.setattr("gcsfs.retry.asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0)))
    dataset = DatasetFolder(locate("gs://clips/failing"))
    for status in 429, 499:
        google.failures = [status]
        dataset.write(dataset.settings, f"whole after {status}")
        assert dataset.settings.read_bytes().decode() == f"whole after {status}"
    google.failures = [403]
    with pytest.raises(PermissionError):
        dataset.settings.read_bytes()
    for status in 401, 403:
        google.failures = [status]
        with pytest.raises(StorageError, match="refuses access"):
            dataset.shard_files()
    assert capfd.readouterr().err == ""
    assert not [request for request in google.requests if "computeMetadata" in request]


def test_googles_s3_interface_is_read_but_not_written(bucket, row, monkeypatch):
    write_rows(bucket, [row])
    # Only the name changes: the requests still go to the server on loopback.
    monkeypatch.setattr(type(store_of(bucket)), "server", "https://storage.googleapis.com")
    with pytest.raises(StorageError, match="write to it as gs://"):
        write_rows(bucket, [renamed(row, "more")])
    assert clipset.open(bucket).ids == ["room"]


@pytest.mark.parametrize("query", ["sv=2024&sig=dummy", "X-Amz-Signature=dummy"])
def test_a_signed_address_is_refused_without_being_quoted(folder, query):
    with pytest.raises(InputError, match="write the address as") as raised:
        locate(f"{folder}?{query}")
    assert "dummy" not in str(raised.value)


def test_datasets_are_attached_to_removed_from_and_merged(folder, tmp_path):
    first = edits.dataset(folder / "first", list(map(edits.row, "abc")), subsets={"s": (["b"], [])})
    second = edits.dataset(tmp_path, [edits.row("copy", "b"), edits.row("d")])
    reader = clipset.open(first)
    assert clipset.remove(first, ["b"]) == ["b"]
    assert bytes(reader["c"].blob("video")) == b"secret c 0 pixels"
    assert clipset.merge([first, second], folder / "new").removed == ["copy"]
    assert list(edits.videos(folder / "new")) == ["a", "c", "d"]
    assert not any(b"secret b" in file.read_bytes() for file in folder.files_below())
