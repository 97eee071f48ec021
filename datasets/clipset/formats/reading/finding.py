"""From the path that a user gives to its sources, one for each id."""

import os
from pathlib import Path

from clipset.errors import InputError
from clipset.formats.reading.cache import ReadCache
from clipset.formats.reading.inventory import Inventory
from clipset.formats.reading.manifest_search import survey_manifest
from clipset.formats.reading.search import Search, why_no_source
from clipset.formats.reading.source import Source
from clipset.store.storage import Location, locate
from clipset.support.names import TABLE_SUFFIXES, stem_and_suffix


def find_sources(root: str | Location, cache: ReadCache | None = None) -> list[Source]:
    """Every source in a file, in a manifest or below a folder, sorted by id."""
    return survey(root, cache).sources


def survey(root: str | Location, cache: ReadCache | None = None) -> Inventory:
    """The same, with what was passed over."""
    root, cache = locate(root), cache or ReadCache()
    if isinstance(root, Path):
        root = Path(os.path.abspath(root))  # noqa: PTH100 (resolving a link would change its id)
    search = Search(cache)
    if root.is_dir():
        result = search.in_folder(root, root)
    elif not root.exists():
        raise InputError(f"{root}: no such file or folder")
    elif stem_and_suffix(root.name)[1] in TABLE_SUFFIXES and not search.is_marker(root):
        return survey_manifest(root, search)
    elif not (result := search.in_files([root], root.parent)).sources:
        raise InputError(f"{root}: {why_no_source(root, result)}")
    return result
