"""Going through a tree of folders, on a disk or in a bucket. No file is opened."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clipset.store.storage import Location, ObjectPath

Choice = Callable[[Iterable[str], list[str]], list[str]]
"""From the names of a folder's folders and files, the folders to enter, in order."""


class Listing(NamedTuple):
    folder: Location
    files: list[Location]
    has_frames: bool
    frames_state: str | None = None
    """Changes whenever a frame may have. None on a disk, where a listing does not tell."""


def walk(
    root: Location,
    is_wanted: Callable[[str], bool],
    is_frame: Callable[[str], bool],
    to_enter: Choice,
    only: frozenset[str] | None = None,
) -> Iterator[Listing]:
    """Each folder with its wanted files. Frames are only summed up: a dataset has ten million.

    With `only`, no folder of another name is entered. Hidden files and folders are left out.
    """

    def entered(folders: Iterable[str], files: list[str]) -> list[str]:
        return [name for name in to_enter(folders, files) if only is None or name in only]

    if isinstance(root, Path):
        for folder, names in walk_disk(root, entered):
            files: list[Location] = [folder / name for name in names if is_wanted(name)]
            yield Listing(folder, files, any(map(is_frame, names)))
        return
    prefixes: dict[tuple[str, ...], _Prefix] = defaultdict(_Prefix)
    for file in root.files_below() if only is None else _files_near(root, only):
        parts = file.parts[len(root.parts) :]
        if any(not part or part.startswith(".") for part in parts):
            continue
        place, name = parts[:-1], parts[-1]
        if place not in prefixes:
            for depth, below in enumerate(place):
                prefixes[place[:depth]].folders.add(below)
        prefix = prefixes[place]
        if is_frame(name):
            frame = f"{name} {file.stat().version}".encode()
            prefix.frames = hashlib.sha256(prefix.frames + frame).digest()
        elif is_wanted(name):
            prefix.files.append(file)
    waiting: list[tuple[str, ...]] = [()]
    while waiting:
        prefix = prefixes[place := waiting.pop()]
        state = prefix.frames.hex() or None
        yield Listing(root / "/".join(place), prefix.files, state is not None, state)
        names = entered(prefix.folders, [file.name for file in prefix.files])
        waiting += [(*place, name) for name in reversed(names)]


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
        yield folder, files
        for name in reversed(to_enter(is_link, files)):
            below = os.path.join(real, name)  # noqa: PTH118 (a Path costs several times as much)
            waiting.append((folder / name, os.path.realpath(below) if is_link[name] else below))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself, or into a closed folder.
        return False


@dataclass(slots=True)
class _Prefix:
    """What a bucket's listing showed of one folder."""

    folders: set[str] = field(default_factory=set)
    files: list[Location] = field(default_factory=list)
    frames: bytes = b""
    """A running hash of them."""


def _files_near(folder: ObjectPath, only: frozenset[str]) -> Iterator[ObjectPath]:
    for entry in folder.iterdir():
        if entry.listed:
            yield entry
        elif entry.name in only:
            yield from _files_near(entry, only)
