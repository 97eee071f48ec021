"""Letting each format take its pick of a folder's files."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

from clipset.errors import InputError
from clipset.formats import FORMATS, format_named
from clipset.formats.interface import Format
from clipset.formats.pose_file import pose_file_lines
from clipset.formats.reading.cache import ReadCache
from clipset.formats.reading.inventory import Inventory
from clipset.formats.reading.listing import FRAME_FOLDERS, Found, list_input
from clipset.formats.reading.source import Source
from clipset.formats.reading.unread import UNKNOWN, why_unread
from clipset.formats.reading.videos import drop_previews, video_source
from clipset.formats.reading.views import ImageScene
from clipset.store.storage import Location
from clipset.support.names import PHOTO_SUFFIXES, is_held_out_split, stem_and_suffix


class Search:
    """Ids are paths below `top`, which is the folder that is searched or one above it."""

    def __init__(self, cache: ReadCache) -> None:
        self._cache = cache
        self._formats = [each for each in map(format_named, reversed(FORMATS)) if each.find]
        self.suffixes = {suffix for each in self._formats for suffix in each.suffixes}
        self._markers = {marker: name for name in FORMATS for marker in format_named(name).markers}

    def is_marker(self, file: Location) -> bool:
        return file.name.lower() in self._markers

    def in_folder(self, folder: Location, top: Location) -> Inventory:
        found = list_input(folder, self.suffixes, self._cache, None, self._markers)
        drop_previews(found)
        sources = _one_per_id(_pick(self._formats, found, top), self._cache)
        for file in found.markers:
            layout = self._markers[file.name.lower()]
            found.unread[file] = f"named like a file of the layout {layout}, whose rest is missing"
        if found.unread:
            used = {place for each in sources for place in (*each.depth_files, *each.side_files)}
            unread = {place: why for place, why in found.unread.items() if place not in used}
            found.passed_over |= unread | found.passed_over
        return Inventory(top, sources, found.passed_over)

    def in_files(self, files: Collection[Location], top: Location) -> Inventory:
        """Files of one folder, which are paired within it only."""
        names = {file.name.lower() for file in files}
        suffixes = {stem_and_suffix(name)[1] for name in names}
        formats = [f for f in self._formats if f.suffixes & suffixes or f.markers & names]
        first, wanted = next(iter(files)), set(files)
        found = list_input(
            first.parent,
            {suffix for each in formats for suffix in each.suffixes},
            self._cache,
            FRAME_FOLDERS | {stem_and_suffix(file.name)[0] for file in files},
            {marker for each in formats for marker in each.markers},
        )
        found.asked_for = first if len(wanted) == 1 else None
        drop_previews(found, wanted)
        # Only pose files compete for an id: of two videos with one name, the user has chosen.
        picked = _pick(formats, found, top)
        sources = _one_per_id([each for each in picked if each.pose_file], self._cache)
        sources += [each for each in picked if not each.pose_file]
        sources = [each for each in sources if not wanted.isdisjoint(paths_of(each))]
        sources += (video_source(file, top) for file in files if self._is_of_no_known_kind(file))
        sources.sort(key=lambda source: source.id)
        stems = {stem_and_suffix(name)[0] for name in names}
        passed_over = {
            place: reason
            for place, reason in found.passed_over.items()
            if stem_and_suffix(place.name.lower())[0] in stems
        }
        return Inventory(top, sources, passed_over)

    def _is_of_no_known_kind(self, file: Location) -> bool:
        """If the user names such a file, the decoder says whether it is a video."""
        suffix = stem_and_suffix(file.name)[1]
        is_known = suffix in self.suffixes or suffix in PHOTO_SUFFIXES or self.is_marker(file)
        return not is_known and why_unread(suffix) == UNKNOWN and file.is_file()


def _pick(formats: list[Format], found: Found, top: Location) -> list[Source]:
    found.top = top
    for find in filter(None, (each.find for each in formats)):
        if picked := list(find(found)):
            found.sources = picked + found.sources
            found.ids.update(source.id for source in picked)
    return _apart_from_their_videos(found.sources)


def _apart_from_their_videos(sources: list[Source]) -> list[Source]:
    """The scene walk/ is often made from walk.mp4 beside it, which keeps the id."""
    if not any(isinstance(source, ImageScene) for source in sources):
        return sources
    taken = {source.id for source in sources if not isinstance(source, ImageScene)}
    return [
        replace(each, id=f"{each.id}/images")
        if isinstance(each, ImageScene) and each.id in taken
        else each
        for each in sources
    ]


def paths_of(source: Source) -> set[Location]:
    """The files by which a user may name it."""
    return {source.path, source.media.path if source.media else source.path, *source.side_files}


def why_no_source(file: Location, result: Inventory) -> str:
    if (suffix := stem_and_suffix(file.name)[1]) in PHOTO_SUFFIXES:
        return "one image is no footage; give its folder"
    if (reason := result.passed_over.get(file) or why_unread(suffix)) not in (None, UNKNOWN):
        return str(reason)
    return "neither a video, a pose file, a manifest nor a scene that c2v reads"


def _one_per_id(sources: list[Source], cache: ReadCache) -> list[Source]:
    """A copy of a posed clip is passed over. Anything else that repeats an id is a fault."""
    firsts: dict[str, Source] = {}
    sources = sorted(sources, key=lambda source: source.pose_file is None)
    repeats = [
        (firsts[each.id], each) for each in sources if firsts.setdefault(each.id, each) is not each
    ]
    posed = [(one.path, other.path) for one, other in repeats if one.pose_file and other.pose_file]
    lines = dict(zip(posed, cache.read_each(_first_difference, posed), strict=True))
    for first, other in reversed(repeats):  # So that the earliest rival is the one named.
        line = lines.get((first.path, other.path))
        if line != 0 or not _have_like_media(first, other):
            firsts[first.id] = replace(first, fault=_clash(first, other, line))
        elif is_held_out_split(other.split_name) and firsts[first.id] is first:
            firsts[first.id] = first if is_held_out_split(first.split_name) else other
    return [firsts[clip_id] for clip_id in sorted(firsts)]


def _have_like_media(first: Source, other: Source) -> bool:
    """Under the very same poses, files of the very same sizes are copies."""
    with suppress(OSError):
        if first.media and other.media and first.media != other.media:
            ours, theirs = (
                [f.stat().st_size for f in m.files()] for m in (first.media, other.media)
            )
            return ours == theirs
    return first.media == other.media


def _clash(
    first: Source, other: Source, line: int | InputError | OSError | None
) -> InputError | OSError:
    if isinstance(line, InputError | OSError):  # They could not be compared.
        return line
    both = f"{first.path} and {other.path}"
    if line:
        both = f"{other.path}, line {line}: differs from {first.path}, and"
    return InputError(f"{both} both have the id {first.id}; rename or remove one")


def _first_difference(first: Location, second: Location) -> int:
    """The line of the second pose file that departs from the first, spacing aside; or 0."""
    ours, theirs = pose_file_lines(first), pose_file_lines(second)
    past_the_end = (theirs[-1][0] + 1 if theirs else 1), ""
    for (_, line), (number, other) in zip_longest(ours, theirs, fillvalue=past_the_end):
        if line.split() != other.split():
            return number
    return 0
