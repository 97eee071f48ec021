"""Going through a tree of folders, on a disk or in a bucket. No file is opened."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clipset.store.storage import Location, ObjectPath
from clipset.support.names import PHOTO_SUFFIXES, is_frame_name, stem_and_suffix

Choice = Callable[[Iterable[str], list[str]], list[str]]
"""From the names of a folder's folders and files, the folders to enter, in order."""


@dataclass(slots=True)
class Listing:
    """One folder. Its images are only summed up: a dataset has ten million."""

    folder: Location
    files: list[Location] = field(default_factory=list)
    """The wanted ones."""
    other_suffixes: set[str] = field(default_factory=set)
    image_count: int = 0
    has_frames: bool = False
    """Whether any image is named by a number."""
    images_state: str | None = None
    """Changes whenever an image may have. None on a disk, where a listing does not tell."""
    not_entered: list[str] = field(default_factory=list)


Wanted = Callable[[str, str], bool]
"""By a file's name and its suffix."""


def walk(
    root: Location, is_wanted: Wanted, to_enter: Choice, only: Container[str] | None = None
) -> Iterator[Listing]:
    """Each folder, without what is hidden. With `only`, no folder of another name is entered."""
    not_entered: list[str] = []

    def entered(folders: Iterable[str], files: list[str]) -> list[str]:
        names = to_enter(folders, files)
        not_entered[:] = sorted(set(folders).difference(names)) if folders else ()
        return names if only is None else [name for name in names if name in only]

    if isinstance(root, Path):
        for folder, names in walk_disk(root, entered):
            listing = Listing(folder, not_entered=not_entered.copy())
            listing.files = [folder / name for name in names if _note(listing, name, is_wanted)]
            yield listing
        return
    listings, folders = _list_bucket(root, is_wanted, only)
    waiting: list[tuple[str, ...]] = [()]
    while waiting:
        place = waiting.pop()
        listing = listings.get(place) or Listing(root / "/".join(place))
        names = entered(folders[place], [file.name for file in listing.files])
        listing.not_entered = not_entered.copy()
        yield listing
        waiting += [(*place, name) for name in reversed(names)]


def _note(listing: Listing, name: str, is_wanted: Wanted) -> bool:
    """Sum up a file that is not wanted, or else say that it is."""
    suffix = stem_and_suffix(name)[1]
    if suffix in PHOTO_SUFFIXES:
        listing.image_count += 1
        listing.has_frames = listing.has_frames or is_frame_name(name)
        return False
    if not (wanted := is_wanted(name, suffix)):
        listing.other_suffixes.add(suffix)
    return wanted


def _list_bucket(
    root: ObjectPath, is_wanted: Wanted, only: Container[str] | None
) -> tuple[dict[tuple[str, ...], Listing], dict[tuple[str, ...], set[str]]]:
    """The listing of each folder with files, and the names of each folder's folders."""
    listings: dict[tuple[str, ...], Listing] = {}
    folders = defaultdict(set)
    for file in root.files_below() if only is None else _files_near(root, only):
        parts = file.parts[len(root.parts) :]
        if any(not part or part.startswith(".") for part in parts):
            continue
        place, name = parts[:-1], parts[-1]
        if place not in listings:
            listings[place] = Listing(file.parent)
            for depth, below in enumerate(place):
                folders[place[:depth]].add(below)
        listing, images = listings[place], listings[place].image_count
        if _note(listing, name, is_wanted):
            listing.files.append(file)
        elif listing.image_count > images:
            image = f"{name} {file.stat().version}".encode()
            before = bytes.fromhex(listing.images_state or "")
            listing.images_state = hashlib.sha256(before + image).hexdigest()
    return listings, folders


def walk_disk(root: Path, to_enter: Choice) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files. Links are followed, but not round a loop."""
    seen, waiting = set(), [(root, os.path.realpath(root))]
    while waiting:
        folder, real = waiting.pop()
        if real in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not entry.name.startswith(".")]
        is_link = {entry.name: entry.is_symlink() for entry in visible if _is_folder(entry)}
        files = sorted(entry.name for entry in visible if entry.name not in is_link)
        entered = to_enter(is_link, files)
        yield folder, files
        for name in reversed(entered):
            below = os.path.join(real, name)  # noqa: PTH118 (a Path costs several times as much)
            waiting.append((folder / name, os.path.realpath(below) if is_link[name] else below))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself, or into a closed folder.
        return False


def _files_near(folder: ObjectPath, only: Container[str]) -> Iterator[ObjectPath]:
    for entry in folder.iterdir():
        if entry.listed:
            yield entry
        elif entry.name in only:
            yield from _files_near(entry, only)
