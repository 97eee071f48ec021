"""Which clips the entries of a caption file are for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

import pyarrow.compute as pc

from annotate.captions.files import read_caption_entries
from annotate.planning.fingerprints import pixels_of
from clipset.formats.reading import Source
from clipset.store.collection import ClipSet
from clipset.store.lookup import names_by_clip
from clipset.store.mending import caption_labels
from clipset.store.rewriting import Labels
from clipset.store.storage import Location
from clipset.support.names import is_link, listed_id
from clipset.support.terminal import counted

_NAMES_SHOWN = 5


class GivenCaptions:
    """An entry names a clip by its id, or all the clips of a video or pose file."""

    def __init__(self, path: str | Location | None) -> None:
        self._path = path
        self._captions, self._file_names = read_caption_entries(path) if path else ({}, set())
        self.ambiguous: dict[str, list[str]] = {}
        """Entries whose name several videos have had, with their ids, since `for_clips`."""

    def __bool__(self) -> bool:
        return bool(self._captions)

    def for_new_clip(self, clip_id: str, source: Source) -> str | None:
        names = [clip_id, *_names_of(source)] if self else []
        return next(filter(None, map(self._captions.get, names)), source.caption)

    def count_among(self, sources: Iterable[Source]) -> int:
        return sum(not self._captions.keys().isdisjoint(_names_of(each)) for each in sources)

    def for_clips(
        self, clips: ClipSet, sources: Iterable[Source] = (), digests: Mapping[str, str] = {}
    ) -> dict[int, str]:
        """Captions by position. The name of one of `sources` means what that holds now."""
        if not self:
            return {}
        held = defaultdict(set)
        for source in sources:
            for name in _names_of(source) if source.media else ():
                held[name].add(pixels_of(digests.get(source.id, "")))
        stored = pc.struct_field(clips.table["origin"], "digest").to_pylist()
        names, bearers = names_by_clip(clips), defaultdict(list)
        for position, own in enumerate(names):
            for name in filter(self._captions.__contains__, own):
                if name not in held or pixels_of(stored[position]) in held[name]:
                    bearers[name].append(position)
        links, self.ambiguous = clips.table["source_url"].to_pylist(), {}
        for name, positions in bearers.items():
            videos = {_video(stored[position], links[position]) for position in positions}
            if name in held or len(videos) == 1:
                continue
            is_id = name in clips and name not in self._file_names
            bearers[name] = [p for p in positions if is_id and clips.ids[p] == name]
            if not is_id:
                self.ambiguous[name] = [clips.ids[position] for position in positions]
        meant = {(name, position) for name, positions in bearers.items() for position in positions}
        # From the least exact name to the most, which has the last word.
        return {
            position: self._captions[name]
            for position, own in enumerate(names)
            for name in reversed(own)
            if (name, position) in meant
        }

    def complaints(self, clips: ClipSet, sources: Iterable[Source] = ()) -> list[str]:
        """A line on the entries that name nothing, and one on those that `for_clips` left out."""
        if not self:
            return []
        known = {name for own in (*names_by_clip(clips), *map(_names_of, sources)) for name in own}
        lines = []
        if unknown := [name for name in self._captions if name not in known]:
            lines.append(f"no clip matches {counted(len(unknown), 'name')}: {_some(unknown)}")
        for name, ids in islice(self.ambiguous.items(), _NAMES_SHOWN):
            lines.append(f"several videos have been called {name}; give one of {_some(ids)}")
        return [f"{self._path}: {line}" for line in lines]


def caption_changes(clips: ClipSet, captions: Mapping[int, str]) -> dict[int, Labels]:
    own = clips.table["caption"].to_pylist() if captions else []
    changed = ((position, text) for position, text in captions.items() if text != own[position])
    return {position: caption_labels(text, "file") for position, text in changed}


def _video(digest: str, link: str | None) -> str:
    """In a row of 0.2.0 one digest covers the poses too, so only its link tells the video."""
    return link if link and is_link(link) and digest == pixels_of(digest) else pixels_of(digest)


def _names_of(source: Source) -> list[str]:
    return [source.id, listed_id(source.media_name)] if source.media else [source.id]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
