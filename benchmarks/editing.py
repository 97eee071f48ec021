"""`c2v attach`, `remove` and `merge`, each beside a plain copy of the shards that it touches.

A dataset's shards are hard links to one file, so that only the copies need disk. Its index gives
every row an id and a digest of its own, and every clip has an entry in a layer and in a subset.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import clipset
from benchmarks.large_dataset import replace_index
from benchmarks.markdown import print_header, print_row
from clipset.editing.attaching import attach
from clipset.editing.merging import merge
from clipset.editing.removing import remove
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.folder import DatasetFolder
from clipset.store.index import INDEX, read_index
from clipset.store.layers import AXES_KEY, FOLDER, KEY_COLUMNS
from clipset.store.shards import SHARD_BYTES, SHARD_ROWS
from clipset.store.side_files import WRITING
from clipset.store.subsets import write_subset
from clipset.support.command import run_command

REAL_CLIP_BYTES = 1_500_000  # The mean of the 12 real clips.
SMALL_CLIP_BYTES = 40_000

Edit = tuple[str, list[Path], Callable[[], object]]
"""What it does, the shards to copy beside it, and the edit itself."""


def write_template(folder: Path, clip_bytes: int) -> DatasetFolder:
    """One full shard."""
    row = tour_row(render_tour(0, 2, 32, 48), "room", video=os.urandom(clip_bytes))
    count = min(SHARD_ROWS, SHARD_BYTES // row.nbytes)
    ids = (pa.array([f"{number:016x}"]) for number in range(count))
    write_rows(folder, (row.set_column(0, "id", each) for each in ids))
    return DatasetFolder(folder)


def write_linked(folder: Path, template: DatasetFolder, count: int) -> list[Path]:
    """At least `count` clips. Returns the shards."""
    rows, dataset = read_index(template), DatasetFolder(folder)
    shards = [folder / f"shards/{n:07d}-0.parquet" for n in range(-(-count // len(rows)))]
    for each in (dataset.shards, dataset.meta):
        each.mkdir(parents=True)
    for shard in shards:
        shard.hardlink_to(str(template.shard_files()[0]))
    table = pa.concat_tables([rows] * len(shards))
    ids = [f"{folder.name}{number:010d}" for number in range(len(table))]
    columns = {name: table[name] for name in INDEX.names} | {
        "id": ids,
        "source": [f"{each}.mp4" for each in ids],
        "shard": np.repeat([shard.name for shard in shards], len(rows)),
        "origin": [{"input_id": each, "clip_count": 1, "digest": f"{each}-0"} for each in ids],
    }
    replace_index(dataset, pa.table(columns, schema=INDEX))
    write_subset(dataset, "all", ids, [], {})
    _write_layer(folder, len(rows))
    return shards


def _write_layer(folder: Path, per_file: int) -> None:
    keys = pa.table(list(zip(*clipset.open(folder).row_keys, strict=True)), KEY_COLUMNS)
    array = pa.field("array", pa.large_binary(), metadata={AXES_KEY: "clip"})
    for start in range(0, len(keys), per_file):
        own = keys.slice(start, per_file)
        values = own.append_column("value", pa.repeat(0.5, len(own)))
        arrays = own.append_column(array, pa.array([bytes(100)] * len(own), array.type))
        for part, table, group in (("values", values, per_file), ("arrays", arrays, 1)):
            (path := folder / FOLDER / "layer" / part / f"{start}.parquet").parent.mkdir(
                parents=True, exist_ok=True
            )
            pq.write_table(table, path, row_group_size=group, **WRITING)


def edits(work: Path, clips: int, gigabytes: float) -> Iterator[Edit]:
    real = write_template(work / "real", REAL_CLIP_BYTES)
    small = write_template(work / "small", SMALL_CLIP_BYTES)
    touched = max(2, round(gigabytes * 1e9 / SHARD_BYTES))

    shards = write_linked(large := work / "large", real, clips)
    ids, per_shard = clipset.open(large).ids, len(read_index(real))
    table = pa.table({"id": ids, "grade": np.arange(len(ids)) / 7, "note": ids})
    pyarrow.csv.write_csv(table, file := work / "table.csv")
    yield f"attach 2 columns to {len(ids):,} clips", [], lambda: attach(large, file)
    chosen = ids[: touched * per_shard : 10]
    name = f"remove {len(chosen):,} of {len(ids):,} clips of 1.5 MB"
    yield name, shards[:touched], lambda: remove(large, chosen)

    for template, count, size in ((real, touched * per_shard, "1.5 MB"), (small, clips, "40 kB")):
        halves = [work / f"{side}{count}" for side in "ab"]
        shards = [shard for half in halves for shard in write_linked(half, template, count // 2)]
        name = f"merge {len(shards) * len(read_index(template)):,} clips of {size}"
        yield name, shards, partial(merge, halves, work / "merged")
        shutil.rmtree(work / "merged")


def copy_all(shards: list[Path], folder: Path) -> None:
    """Onto the disk, where c2v also puts a shard before it names it."""
    for number, shard in enumerate(shards):
        with Path(shutil.copyfile(shard, folder / str(number))).open("rb") as file:
            os.fsync(file.fileno())


def timed(action: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """By the clock, and on the CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    action(*arguments)
    return time.perf_counter() - clock, time.process_time() - cpu


def main(clips: int = 80_000, gigabytes: float = 4.0) -> None:
    """Time each edit and the copy in one process. It needs about twice `gigabytes` in TMPDIR.

    Args:
        clips: The size of the datasets.
        gigabytes: How much an edit of clips of real size copies.
    """
    print_header("Edit", "GB touched", "Seconds", "On the CPU", "Copying", "On the CPU", "Ratio")
    with tempfile.TemporaryDirectory() as work:
        for name, shards, edit in edits(Path(work), clips, gigabytes):
            size = sum(shard.stat().st_size for shard in shards) / 1e9
            with tempfile.TemporaryDirectory() as folder:
                copying, copying_cpu = timed(copy_all, shards, Path(folder))
            seconds, cpu = timed(edit)
            figures = [f"{each:.1f}" for each in (size, seconds, cpu, copying, copying_cpu)]
            print_row(name, *figures, f"{seconds / copying:.2f}" if shards else "")


if __name__ == "__main__":
    run_command(main)
