"""Which clips the names in a user's list mean."""

import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow.compute as pc

from clipset.store.collection import ClipSet
from clipset.support.names import as_id, listed_id

_PIECE = re.compile(r"_\d+$")


def clips_named(clips: ClipSet, names: Iterable[str]) -> dict[str, list[str]]:
    """For each name, the ids that it means; an empty list where there are none.

    A name is a clip's id, or the path of a video or pose file, which means all its clips.
    """
    ids = defaultdict(list)
    for clip_id, own in zip(clips.ids, names_by_clip(clips), strict=True):
        for name in own:
            ids[name].append(clip_id)
    return {name: ids.get(name) or ids.get(listed_id(name), []) for name in names}


def names_by_clip(clips: ClipSet) -> list[list[str]]:
    """The names that mean each clip, without suffixes, from the most exact to the least."""
    origins, sources = clips.table["origin"], clips.table["source"].to_pylist()
    inputs, counts = (
        pc.struct_field(origins, key).to_pylist() for key in ("input_id", "clip_count")
    )
    names = []
    for clip_id, input_id, source, count in zip(clips.ids, inputs, sources, counts, strict=True):
        # Its video may have been moved since the list was written.
        first_name = _PIECE.sub("", clip_id) if count and count > 1 else clip_id
        names.append(list(dict.fromkeys([clip_id, input_id, listed_id(source), first_name])))
    return names


def clips_meant(clips: ClipSet, names: Iterable[str]) -> dict[str, list[str]]:
    """`clips_named` for edits: an id means that clip alone, and a file's name that file's clips."""
    ids = {name: as_id(name.strip()) for name in names}
    meant = {name: [ids[name]] for name in ids}
    if others := [name for name in ids if ids[name] not in clips]:
        by_file = defaultdict(list)
        for clip_id, source in zip(clips.ids, clips.table["source"].to_pylist(), strict=True):
            by_file[source].append(clip_id)
        for name, loosely in clips_named(clips, others).items():
            meant[name] = by_file.get(ids[name].removeprefix("./"), loosely)
    return meant
