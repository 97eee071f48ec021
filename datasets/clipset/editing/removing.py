"""`c2v remove`: choosing clips, saying what goes with them, and deleting it for good."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.filesize import decimal

from clipset.curation.selection import matching
from clipset.curation.signatures import sampled_hashes
from clipset.errors import InputError
from clipset.store.cells import Key, keys_of
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet, existing_dataset, open_clips
from clipset.store.erasing import Traces, damaged_shards, erase, reports, subsets_without
from clipset.store.held_out import has_id
from clipset.store.index import index_shard
from clipset.store.lookup import clips_meant
from clipset.store.removals import (
    Removal,
    begin_removal,
    read_removals,
    read_unfinished,
    write_removals,
)
from clipset.store.shards import ShardError
from clipset.store.storage import Location, files_in
from clipset.store.storage.fetching import read_ahead
from clipset.store.stretches import span_of
from clipset.store.upkeep import tidy
from clipset.support.names import as_id, listed_id
from clipset.support.terminal import counted, listed, printable

_WHOLE_VIDEO = 0, 2**62


@dataclass(frozen=True)
class Deletion:
    """What `remove` is about to delete. It prints as the command's notice."""

    ids: list[str]
    total: int
    """How many clips the dataset holds before."""
    bytes: int
    layers: list[str]
    columns: list[str]
    subsets: dict[str, int]
    """How many clips each loses."""
    files: list[str]
    """Reports and damaged shards, which go whole."""
    copies: list[str]
    """Other clips of the very same footage, which stay."""

    def __str__(self) -> str:
        share = f"{len(self.ids):,} of {counted(self.total, 'clip')}"
        rows = {
            "Clips": self.ids,
            "Their layers": self.layers,
            "Their columns": self.columns,
            "From subsets": [f"{name} ({count:,})" for name, count in self.subsets.items()],
            "Whole files": self.files,
        }
        lines = [f"To be deleted for good: {share}, {decimal(self.bytes)}"]
        lines += [f"  {name:<15}{listed(values)}" for name, values in rows.items() if values]
        if self.copies:
            lines.append(f"These clips hold the same footage, and stay: {listed(self.copies)}")
        return "\n".join(map(printable, lines))


def remove(
    dataset: str | Location,
    clips: Sequence[str] = (),
    *,
    where: str | None = None,
    confirm: Callable[[Deletion], bool] = lambda _: True,
) -> list[str]:
    """Delete clips for good, so that `c2v annotate` does not make them again. Returns their ids.

    Args:
        dataset: The folder or URL that `c2v annotate` wrote.
        clips: Ids, or names of videos, which mean all their clips.
        where: In place of `clips`, a condition as `c2v curate` takes it.
        confirm: Is told what is to be deleted, and says whether to go on.

    Example:
        clipset.remove("dataset", where="blur > 0.6")
    """
    names = [clips] if isinstance(clips, str) else list(clips)
    if bool(names) == (where is not None):
        raise InputError("say which clips to remove, with either --clips or --where")
    opened, request = open_clips(dataset), json.dumps([names, where])
    folder, unfinished = opened.dataset, read_unfinished(opened.dataset)
    # A condition such as "the worst tenth" must not be applied anew to what a killed run left.
    if unfinished.request == request:
        ids = []
    elif where is not None:
        ids = [opened.ids[row] for row in np.flatnonzero(matching(opened, where))]
    else:
        ids = _named(opened, names)
    begun = [each.id for each in unfinished.removals]
    if not (ids or begun) or not confirm(_deletion(opened, ids, unfinished.removals)):
        return []
    with folder.locked():
        pending = map(index_shard, files_in(folder.pending, ".parquet"))
        replacements = {key for rows in pending for key in keys_of(rows)}
        index = tidy(folder)
        if ids:
            removals = _records(opened, index, ids, replacements)
            begin_removal(folder, request, removals)
            erase(folder, index, removals)
    return [*begun, *ids]


def allow_again(dataset: str | Location, clips: Sequence[str]) -> list[str]:
    """Let `c2v annotate` make these removed clips anew from their inputs. Returns their ids."""
    folder = existing_dataset(dataset)
    with folder.locked():
        tidy(folder)
        removals = read_removals(folder)
        found = _removals_named(removals, clips)
        if unknown := [name for name in clips if not found[name]]:
            raise InputError(f"{dataset}: no removed clip is named {listed(unknown)}")
        allowed = {key for keys in found.values() for key in keys}
        write_removals(folder, (each for each in removals if each.key not in allowed))
    return sorted(clip_id for clip_id, _ in allowed)


def _named(clips: ClipSet, names: list[str]) -> list[str]:
    """A clip that is removed already is no mistake, so that a script can be run again."""
    meant, removals = clips_meant(clips, names), read_removals(clips.dataset)
    gone = _removals_named(removals, names)
    if unknown := [name for name in names if not (meant[name] or gone[name])]:
        raise InputError(
            f"{clips.dataset.root}: has no clip {listed(unknown)}; nothing was removed"
        )
    # Nor does its id or its file's name come to mean the clips of another video.
    stored = {*clips.ids, *clips.table["source"].to_pylist()} if removals else set()
    past = {name for each in removals for name in (each.id, each.source)} - stored
    present = (name for name in names if as_id(name.strip()).removeprefix("./") not in past)
    return sorted({clip_id for name in present for clip_id in meant[name]})


def _removals_named(removals: list[Removal], names: Sequence[str]) -> dict[str, list[Key]]:
    by_id, by_video = defaultdict(list), defaultdict(list)
    for each in removals:
        by_id[each.id].append(each.key)
        for name in (each.origin["input_id"], listed_id(each.source)):
            by_video[name].append(each.key)
    return {name: by_id[as_id(name.strip())] or by_video[listed_id(name)] for name in names}


def _deletion(clips: ClipSet, ids: list[str], begun: list[Removal]) -> Deletion:
    is_chosen = has_id(clips, ids)
    chosen, dataset = clips.table.filter(is_chosen), clips.dataset
    traces = Traces([*keys_of(chosen), *(each.key for each in begun)], keys_of(clips.table))
    is_alike = np.asarray(pc.is_in(clips.table["signature"], chosen["signature"]), bool)
    alike = clips.table.filter(is_alike & ~is_chosen)
    digests = {digest for _, digest in keys_of(chosen)}
    files = (*reports(dataset), *damaged_shards(dataset, traces))
    return Deletion(
        ids=[*(each.id for each in begun), *ids],
        total=len(clips) + len(begun),
        bytes=pc.sum(chosen["bytes"]).as_py() or 0,
        layers=clips.layers,
        columns=clips.columns.column_names,
        subsets={path.stem: n for path, _, n in subsets_without(dataset, traces.ids) if n},
        files=["/".join(path.parts[len(dataset.root.parts) :]) for path in files],
        copies=[clip_id for clip_id, digest in keys_of(alike) if digest in digests],
    )


def _records(shown: ClipSet, index: pa.Table, ids: list[str], pending: set[Key]) -> list[Removal]:
    """`shown` are the clips that the user agreed to, or whose `pending` replacements."""
    rows, dataset = index.filter(pc.is_in(index["id"], pa.array(ids))), shown.dataset
    agreed = pending.union(keys_of(shown.table.filter(has_id(shown, ids))))
    if changed := set(ids) - {key[0] for key in keys_of(rows) if key in agreed}:
        raise InputError(f"the clip {min(changed)} has changed meanwhile; nothing was removed")
    chosen = list(
        zip(ClipSet(dataset, rows), rows["origin"].to_pylist(), rows["signature"], strict=True)
    )
    return list(read_ahead(lambda each: _record(*each), chosen, dataset.root))


def _record(clip: Clip, origin: dict[str, Any], signature: pa.Scalar) -> Removal:
    try:
        frames, has_poses = span_of(clip), clip.reference_camera_from_world is not None
        hashes = sampled_hashes(clip.source_frames, signature)
    except ShardError:  # That may be why it is removed.
        frames, has_poses, hashes = _WHOLE_VIDEO, clip.scale_source == "reference", []
    is_undistorted = "undistorted" in clip.flags
    return Removal(clip.id, clip.source, origin, frames, has_poses, hashes, is_undistorted)
