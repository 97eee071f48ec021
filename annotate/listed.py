"""Bringing what a manifest says about its inputs to the clips that they gave."""

from collections.abc import Iterable, Mapping

from annotate.planning.holdings import Holdings
from annotate.progress import say
from clipset.curation.columns import taken_names
from clipset.editing.columns import set_columns
from clipset.errors import MissingVideoError
from clipset.formats.reading import Source
from clipset.store.collection import ClipSet
from clipset.support.terminal import printable


def listed_sources(
    holdings: Holdings, sources: Iterable[Source], digests: Mapping[str, str]
) -> dict[int, Source]:
    """By position, the manifest's source for each clip. Of copies, the one that gave it counts."""
    listed: dict[int, Source] = {}
    for source in sources:
        if source.columns is None:
            continue
        if isinstance(source.fault, MissingVideoError):
            rows = holdings.by_input[source.id]
        else:
            rows = holdings.by_digest[digests.get(source.id, "")]
        for row in rows:
            if row.position not in listed or row.origin.input_id == source.id:
                listed[row.position] = source
    return listed


def keep_columns(clips: ClipSet, listed: Mapping[int, Source]) -> None:
    rows = [source.columns or {} for source in listed.values()]
    if not (rows and rows[0]):
        return
    taken = taken_names(clips)
    names = {name: f"manifest_{name}" if name.lower() in taken else name for name in rows[0]}
    if renamed := [f"{name} as {new}" for name, new in names.items() if new != name]:
        say(printable(f"c2v has columns of these names, so it keeps {', '.join(renamed)}."))
    columns = {new: [row[name] for row in rows] for name, new in names.items()}
    set_columns(clips, {"id": [clips.ids[position] for position in listed], **columns})
