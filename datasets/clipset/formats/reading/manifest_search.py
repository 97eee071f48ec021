"""The sources that a manifest lists."""

from collections import Counter, defaultdict
from collections.abc import Collection

from clipset.errors import InputError, MissingVideoError
from clipset.formats.reading.inventory import Inventory
from clipset.formats.reading.manifest import read_manifest
from clipset.formats.reading.search import Search, paths_of, why_no_source
from clipset.formats.reading.source import Source
from clipset.store.storage import Location
from clipset.store.storage.fetching import read_ahead
from clipset.support.names import VIDEO_SUFFIXES, as_id, stem_and_suffix
from clipset.video.media import Video


def survey_manifest(file: Location, search: Search) -> Inventory:
    """A path that cannot be used is a source with a fault, and spares the other rows."""
    entries, result = read_manifest(file), Inventory(file.parent, [])
    held: dict[Location, list[Source]] = {}
    groups = _by_listing(list(dict.fromkeys(each.path for each in entries)), file.parent, search)
    answers = read_ahead(lambda group: _look(*group, search), groups, entries[0].path)
    for sources, passed_over in answers:
        held |= sources
        result.passed_over |= passed_over
    held |= _paired_further_off(held, file.parent, search)
    places: dict[str, str] = {}
    for entry in entries:
        for each in held[entry.path]:
            result.sources.append(source := entry.applied_to(each, len(held[entry.path]) == 1))
            if (first := places.setdefault(source.id, entry.place)) != entry.place:
                raise InputError(
                    f"{entry.place}: has the id {source.id}, as {first.rpartition(', ')[2]} does; "
                    "remove one, or tell them apart in a column named id"
                )
    result.sources.sort(key=lambda source: source.id)
    return result


def _paired_further_off(
    held: dict[Location, list[Source]], home: Location, search: Search
) -> dict[Location, list[Source]]:
    """Pose files without pixels in their own folder may have them anywhere below the manifest."""
    lonely = {
        path
        for path, (first, *_) in held.items()
        if first.pose_file == path and first.media is None and first.top == home
    }
    sources = search.in_folder(home, home).sources if lonely else []
    return {source.path: [source] for source in sources if source.path in lonely}


def _by_listing(
    paths: list[Location], home: Location, search: Search
) -> list[tuple[list[Location], Location, bool]]:
    """The paths that one listing serves, their top, and whether they are one folder."""
    files, groups = defaultdict(list), []
    for path, top in _tops(paths, home).items():
        if stem_and_suffix(path.name)[1] not in search.suffixes and _is_folder(path):
            groups.append(([path], top, True))
        else:
            files[path.parts[:-1], top].append(path)
    return groups + [(siblings, top, False) for (_, top), siblings in files.items()]


def _is_folder(path: Location) -> bool:
    try:
        return path.is_dir()
    except OSError:  # Whoever lists it will say why.
        return False


def _tops(paths: Collection[Location], home: Location) -> dict[Location, Location]:
    """Below the manifest's folder, that. Elsewhere ids have no more folders than they need."""
    depth = len(home.parts)
    tops = {path: home for path in paths if path.parts[:depth] == home.parts}
    outside = {path: path.parent for path in paths if path not in tops}
    while outside:
        tops |= outside
        ids = {path: _own_id(path, top) for path, top in tops.items()}
        counts = Counter(name for name, _ in {(name, path.parent) for path, name in ids.items()})
        namesakes = ((path, top) for path, top in outside.items() if counts[ids[path]] > 1)
        outside = {path: top.parent for path, top in namesakes if top.parent != top}
    return tops


def _own_id(path: Location, top: Location) -> str:
    name = "/".join(path.parts[len(top.parts) :]) or path.name
    stem, suffix = stem_and_suffix(name)
    return as_id(stem if suffix in VIDEO_SUFFIXES else name)


def _look(
    paths: list[Location], top: Location, is_folder: bool, search: Search
) -> tuple[dict[Location, list[Source]], dict[Location, str]]:
    try:
        result = search.in_folder(paths[0], top) if is_folder else search.in_files(paths, top)
    except (FileNotFoundError, NotADirectoryError):
        result = Inventory(top, [])
    except OSError as error:
        return {path: [_unusable(path, top, error)] for path in paths}, {}
    held = defaultdict(list)
    for source in result.sources:
        for path in paths if is_folder else paths_of(source):
            held[path].append(source)
    for path in paths:
        if not held[path]:
            held[path] = [_unusable(path, top, _fault(path, result, is_folder))]
    return {path: held[path] for path in paths}, result.passed_over


def _fault(path: Location, result: Inventory, is_folder: bool) -> InputError:
    if is_folder:
        return InputError(f"{path}: holds nothing that c2v reads")
    if path.exists():
        return InputError(f"{path}: {why_no_source(path, result)}")
    return MissingVideoError(f"{path}: no such file or folder")


def _unusable(path: Location, top: Location, fault: InputError | OSError) -> Source:
    return Source(_own_id(path, top), top, Video(path), fault=fault)
