"""Disks that are full, read-only, gone or damaged, and reruns after them."""

import errno
import os
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import ray

import clipset
from annotate import stages
from annotate.execution.cluster import ray_session
from benchmarks.stand_ins import Network, visible_rows
from clipset import InputError
from tests.cluster.disks import small_disk
from tests.cluster.faults import CLIPS, PACED, in_mid_run, run
from tests.cluster.nodes import OBJECT_STORE_BYTES


@pytest.fixture(scope="module", autouse=True)
def spill_disk(tmp_path_factory):
    """That of the Ray which these tests share."""
    assert not ray.is_initialized()
    with (
        small_disk(tmp_path_factory.mktemp("spill")) as disk,
        ray_session(
            num_cpus=2,
            object_store_memory=OBJECT_STORE_BYTES,
            object_spilling_directory=str(disk.path),
            _system_config={"oom_grace_period_s": 0},
        ),
    ):
        yield disk


def kinds(output):
    return {each["kind"] for each in clipset.open(output).rejections}


def test_a_run_resumes_on_a_shard_that_pyarrow_has_rewritten(undisturbed, tmp_path):
    dataset = shutil.copytree(undisturbed.output, tmp_path / "dataset")
    shard = min((dataset / "shards").iterdir())
    rest = pq.read_table(shard).slice(1)
    pq.write_table(rest.append_column("mine", rest["id"]), shard)
    assert run(undisturbed.input, dataset, redo_damaged=True).clips == 1
    rows = visible_rows(dataset)
    assert [row.pop("mine") for row in rows.values() if "mine" in row] == rest["id"].to_pylist()
    assert rows == undisturbed.rows


def test_a_full_or_read_only_output_ends_the_run_and_blames_no_clip(undisturbed, tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        output = disk.path / "out"
        run(undisturbed.input, output, limit=10)
        with (
            in_mid_run(tmp_path / "log", disk.fill),
            pytest.raises(InputError, match=rf"^{output}/shards/.*: No space left on device"),
        ):
            run(undisturbed.input, output, PACED, tmp_path / "log")
        assert undisturbed.assert_begun_by(output) == 10
        with pytest.raises(InputError, match="No space left on device"):
            run(undisturbed.input, output)

        disk.free()
        disk.remount("ro")
        for place in (output, disk.path / "new"):
            with pytest.raises(InputError, match=rf"^{place}.*: Read-only file system"):
                run(undisturbed.input, place)
        assert (len(clipset.open(output)), clipset.open(output).rejected) == (10, {})

        disk.remount("rw")
        assert run(undisturbed.input, output).clips == CLIPS - 10
        undisturbed.assert_equalled_by(output)


def test_a_full_spill_folder_rejects_no_clip_for_good(
    undisturbed, spill_disk, tmp_path, monkeypatch
):
    class Wasteful(Network):
        def __call__(self, prepared, intrinsics):
            maps = np.ones((len(prepared), 1, OBJECT_STORE_BYTES // 6), np.float32)
            return replace(super().__call__(prepared), depth=maps, confidence=maps)

    monkeypatch.setattr("annotate.execution.failures.PAUSES_S", (0,))
    spill_disk.fill()
    with pytest.raises(InputError, match="object store full, and the disk that it spills to"):
        run(undisturbed.input, tmp_path, Wasteful(), limit=1)
    assert kinds(tmp_path) == {"machine fault"}
    spill_disk.free()
    run(undisturbed.input, tmp_path)
    undisturbed.assert_equalled_by(tmp_path)


def test_an_outage_of_the_input_is_waited_out_or_ends_the_run(undisturbed, tmp_path, monkeypatch):
    """Each clip's first read fails. Later the input goes for good, as an unmounted disk does."""

    def prepare(plan, *arguments, real=stages.prepare):
        if not (tried := tmp_path / plan.id).exists():
            tried.touch()
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return real(plan, *arguments)

    monkeypatch.setattr(stages, "prepare", prepare)
    monkeypatch.setattr("annotate.execution.rejections.MAX_FAULTS_IN_A_ROW", 5)
    output, away = tmp_path / "out", undisturbed.input.with_name("away")
    try:
        with (
            in_mid_run(tmp_path / "log", lambda: undisturbed.input.rename(away)),
            pytest.raises(InputError, match="5 inputs in a row failed, so a machine"),
        ):
            run(undisturbed.input, output, PACED, tmp_path / "log")
    finally:
        away.rename(undisturbed.input)
    assert 8 <= undisturbed.assert_begun_by(output) < CLIPS
    log = (output / "meta/rejected.jsonl").read_text()
    assert (kinds(output), "Stale" in log) == ({"unreadable"}, False)
    assert str(undisturbed.input.parent) not in log
    run(undisturbed.input, output)
    undisturbed.assert_equalled_by(output)


def test_a_damaged_shard_is_named_and_its_clips_are_redone_on_request(undisturbed, tmp_path):
    output = shutil.copytree(undisturbed.output, tmp_path / "out")
    shard = max(output.glob("shards/*"), key=lambda path: path.stat().st_size)
    os.truncate(shard, shard.stat().st_size // 4)
    remains = shard.read_bytes()
    with pytest.raises(InputError, match=rf"^{shard}: damaged .*--redo-damaged"):
        run(undisturbed.input, output)
    assert shard.read_bytes() == remains

    summary = run(undisturbed.input, output, redo_damaged=True)
    assert summary.clips > 0 and summary.earlier_clips > 0
    assert (output / "meta/damaged" / shard.name).read_bytes() == remains
    undisturbed.assert_equalled_by(output)


def test_reruns_take_more_input_and_retry_rejected_clips(undisturbed, tmp_path, monkeypatch):
    bad, *late = sorted(undisturbed.rows)[:4]

    def prepare(plan, *arguments, real=stages.prepare):
        if plan.id == bad:
            raise InputError(f"{plan.media.path}: was once thought bad")
        return real(plan, *arguments)

    held_back = [file for key in late for file in undisturbed.input.glob(f"{key}.*")]
    output = tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(stages, "prepare", prepare)
        try:
            for file in held_back:
                file.rename(tmp_path / file.name)
            assert run(undisturbed.input, output).clips == CLIPS - 4
        finally:
            for file in held_back:
                (tmp_path / file.name).rename(file)
    summary = run(undisturbed.input, output)
    assert (summary.clips, summary.rejected, summary.to_try_again) == (3, {"bad input": 1}, 0)
    assert clipset.open(output).rejected == {bad: f"{bad}.mp4: was once thought bad"}
    assert run(undisturbed.input, output, retry_rejected=True).clips == 1
    undisturbed.assert_equalled_by(output)
