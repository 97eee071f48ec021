"""Readers beside a writer that changes shards."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clipset
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.damage import set_aside_damaged
from clipset.store.upkeep import changed_clips, tidy
from clipset.support.names import without_secrets
from tests.clipset.rows import renamed


@pytest.fixture
def clips(tmp_path):
    row = tour_row(render_tour(0, 2, 32, 48), "room")
    for names in ("ab", "cd"):
        write_rows(tmp_path / "out", [renamed(row, n, video=n.encode() * 99) for n in names])
    return clipset.open(tmp_path / "out")


def test_readers_open_and_go_on_while_shards_are_rewritten(clips):
    def write(current=clips):
        with clips.dataset.locked():
            for turn in range(1, 25):
                current = changed_clips(current, {turn % 4: {"caption": "long " * turn}})

    with ThreadPoolExecutor(1) as thread:
        writing, readers = thread.submit(write), [clips]
        while not writing.done():
            readers = [clips, readers[-1], clipset.open(clips.dataset.root)]
            for reader in readers:
                assert [bytes(clip.blob("video")) for clip in reader] == [
                    bytes([name]) * 99 for name in b"abcd"
                ]
        writing.result()


def test_a_backup_that_kept_earlier_revisions_holds_each_clip_once(clips, tmp_path):
    backup = tmp_path / "backup"
    with clips.dataset.locked():
        for caption in ("One.", "Two.", "Unsaved."):
            shutil.copytree(clips.dataset.shards, backup / "shards", dirs_exist_ok=True)
            clips = changed_clips(clips, {0: {"caption": caption}})
    restored = clipset.open(backup)
    assert (restored.ids, restored["a"].caption) == (list("abcd"), "Two.")
    with restored.dataset.locked():
        tidy(restored.dataset)
    assert sorted(pq.read_table(backup / "shards")["id"].to_pylist()) == list("abcd")


@given(
    st.sampled_from(
        ["https://{}@host/a.mp4", "s3://id:{}@host/a.mp4", "ftp://me@x.org:{}@host/a.mp4"]
    )
    | st.sampled_from(["?X-Amz-Signature={}", "?a=1&k={}", "#token={}", ";jsessionid={}"]).map(
        "https://host/a.mp4".__add__
    ),
    st.from_regex(r"[A-Za-z][\w%+=@:!$-]{0,30}", fullmatch=True),
)
def test_no_part_of_a_links_secret_is_kept(link, secret):
    scheme = link.partition(":")[0]
    assert without_secrets(f"From {link.format(secret)} 2") == f"From {scheme}://host/a.mp4 2"


@pytest.mark.parametrize(
    "link",
    ["https://www.youtube.com/watch?v=a-_1&t=3s", "http://host:80/@me/a.mp4", "Room #2; why? a@b"],
)
def test_public_links_and_notes_stay_as_they_are(link):
    assert without_secrets(link) == link


def test_a_revision_that_was_half_copied_is_made_whole_from_the_one_before(clips):
    output, before = clips.dataset, clips.dataset.shard_files()[0]
    content = before.read_bytes()
    with output.locked():
        row_b = changed_clips(clips, {0: {"caption": "New."}}).table["extents"][1][0].as_py()
        before.write_bytes(content)
        (after := output.shard_files()[0]).write_bytes(after.read_bytes()[:row_b])
        set_aside_damaged(output)
        tidy(output)
    restored = clipset.open(output.root)
    assert (restored.ids, restored["a"].caption) == (list("abcd"), "New.")
