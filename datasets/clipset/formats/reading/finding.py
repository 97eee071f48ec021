"""From the path that a user gives to its sources, one for each id."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from clipset.errors import InputError
from clipset.formats import FORMATS, format_named
from clipset.formats.pose_file import pose_file_lines
from clipset.formats.reading.cache import ReadCache
from clipset.formats.reading.listing import FRAME_FOLDERS, list_input
from clipset.formats.reading.source import Source
from clipset.store.storage import Location, locate
from clipset.support.names import is_held_out_split, stem_and_suffix


def find_sources(root: str | Location, cache: ReadCache | None = None) -> list[Source]:
    """Every source in a file or below a folder, sorted by id."""
    root, cache = locate(root), cache or ReadCache()
    if isinstance(root, Path):
        root = Path(os.path.abspath(root))  # noqa: PTH100 (resolving a link would change its id)
    if not (is_folder := root.is_dir()) and not root.exists():
        raise InputError(f"{root}: no such file or folder")
    formats = [format_named(name) for name in reversed(FORMATS)]
    if not is_folder:
        name, suffix = root.name.lower(), stem_and_suffix(root.name)[1]
        formats = [each for each in formats if suffix in each.suffixes or name in each.markers]
    markers = {marker for each in formats for marker in each.markers}
    suffixes = {suffix for each in formats for suffix in each.suffixes}
    if is_folder:
        found = list_input(root, suffixes, cache, None, markers)
    else:  # A single file is paired within its folder only.
        found = list_input(root.parent, suffixes, cache, FRAME_FOLDERS | {root.stem}, markers)
        found.asked_for = root
    sources: list[Source] = []
    for find in filter(None, (each.find for each in formats)):
        sources = [*find(found), *sources]
        found.ids = {source.id for source in sources}
    sources = _one_per_id(sources, cache)
    if not is_folder:
        sources = [each for each in sources if root in (each.path, each.media and each.media.path)]
        if not sources:
            raise InputError(f"{root}: neither a video nor a RealEstate10K pose file")
    return sources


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
