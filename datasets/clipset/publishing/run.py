"""`c2v publish`: a dataset of its own, which holds the chosen clips and nothing else."""

import json
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from clipset.curation.columns import MARK
from clipset.formats.writing.destination import checked_folder, filling
from clipset.publishing.card import make_card
from clipset.publishing.makers import Maker, makers_of_layers, makers_of_row
from clipset.publishing.rows import write_part
from clipset.publishing.screening import Screen
from clipset.publishing.side_tables import note_added_columns, write_columns, write_layers
from clipset.store.collection import ClipSet, open_clips, open_some_clips
from clipset.store.folder import DatasetFolder
from clipset.store.held_out import is_held_out
from clipset.store.index import update_index
from clipset.store.storage import Location
from clipset.store.subsets import write_subset
from clipset.support.terminal import counted, printable

WHOLE = "all"


def publish(
    dataset: str | Location,
    folder: str | Path,
    subset: str | None = None,
    *,
    pixels: bool = True,
    license: str = "unknown",
    keep_addresses: bool = False,
) -> str:
    """Write a new or empty folder for the Hugging Face Hub, whole or not at all. Uploads nothing.

    The other arguments are the options of `c2v publish`, and the result is its summary.
    """
    clips = open_some_clips(dataset, subset)
    folder = checked_folder(folder, clips.dataset)
    screen, name = Screen(pixels, keep_addresses), (subset or WHOLE).partition("/")[0]
    is_test = is_held_out(clips)
    parts = {"train": np.flatnonzero(~is_test).tolist(), "test": np.flatnonzero(is_test).tolist()}
    note_added_columns(clips, screen)
    with filling(folder) as staging:
        target = DatasetFolder(staging.absolute())
        target.meta.mkdir()
        makers = _write_shards(clips, parts, target, screen)
        update_index(target)
        train, test = ([clips.ids[row] for row in rows] for rows in parts.values())
        write_subset(target, name, train, test, {})  # Its condition may name other clips.
        new_keys = dict(zip(clips.row_keys, open_clips(staging).row_keys, strict=True))
        write_layers(clips, new_keys, target, screen)
        write_columns(clips, target, screen)
        published = open_clips(staging)
        card = make_card(published, name, makers + makers_of_layers(published), license)
        target.write(staging / "README.md", card)
    lines = [
        f"Wrote {counted(len(clips), 'clip')}{'' if pixels else ' without pixels'} to {folder}: "
        f"{len(train):,} to train on and {len(test):,} to test on."
    ]
    if not test and not subset:
        lines.append("For a test part, make a subset with c2v curate and give it as --subset.")
    marks = clips.columns[MARK].to_pylist() if MARK in clips.columns.column_names else []
    if dropped := marks.count("drop"):
        lines.append(
            f"It holds {counted(dropped, 'clip')} that you marked to drop. To leave such clips "
            f"out, publish a subset made with --where \"{MARK} != 'drop'\"."
        )
    lines += [f"Left out, as {why}: {', '.join(what)}." for why, what in screen.left_out.items()]
    lines.append(f"Nothing was uploaded. Read {folder / 'README.md'} before you hand it on.")
    return "\n".join(map(printable, lines))


def _write_shards(
    clips: ClipSet, parts: dict[str, list[int]], target: DatasetFolder, screen: Screen
) -> Counter[Maker]:
    rows = chain(*(write_part(clips, rows, part, target, screen) for part, rows in parts.items()))
    makers = Counter[Maker]()
    for row in track(rows, "Publishing", len(clips), console=Console(stderr=True), transient=True):
        provenance, caption = json.loads(row["provenance"][0].as_py()), row["caption"][0].as_py()
        makers.update(makers_of_row(provenance, bool(caption)))
    return makers
