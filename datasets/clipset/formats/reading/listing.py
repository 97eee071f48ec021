"""Going through the folders of an input, on a disk or in a bucket. No file is opened."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clipset.formats.reading.cache import ReadCache
from clipset.formats.reading.source import Source
from clipset.formats.reading.unread import why_unread
from clipset.store.storage import Location
from clipset.store.storage.walking import walk, walk_disk
from clipset.support.names import POSE_SUFFIX, VIDEO_SUFFIXES, as_id, stem_and_suffix
from clipset.video.image_sorting import NOT_FOOTAGE
from clipset.video.media import FrameFolder

# Beside a clip, these hold its frames, or other things that are not clips of their own.
FRAME_FOLDERS = frozenset({"frames", "images", "rgb", "color", "colour"})
SIDE_FOLDERS = frozenset({"depth", "depths", "confidence", "mask", "masks", "normals", "flow"})
# Datasets that are sorted by kind keep their clips in these, with the side folders beside them.
CLIP_FOLDERS = FRAME_FOLDERS | {"videos", "clips", "poses"}

_CLIP_SUFFIXES = VIDEO_SUFFIXES | {POSE_SUFFIX}


@dataclass
class Found:
    """What lies below an input's folder and no format has claimed yet."""

    top: Location
    """The folder from which ids are told: `listed`, or one above it."""
    listed: Location
    cache: ReadCache
    files: list[Location] = field(default_factory=list)
    suffixes: set[str] = field(default_factory=set)
    """All that `files` have had, which spares most formats a pass over them."""
    frame_folders: list[FrameFolder] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    """Those that other formats have returned."""
    ids: set[str] = field(default_factory=set)
    """Theirs."""
    asked_for: Location | None = None
    """Where the input is one file: that file. Sources of the others will be left out."""
    image_folders: dict[Location, str | None] = field(default_factory=dict)
    """Each folder with images, and in a bucket what changes with any of them."""
    image_counts: dict[Location, int] = field(default_factory=dict)
    markers: list[Location] = field(default_factory=list)
    unread: dict[Location, str] = field(default_factory=dict)
    """The folders that were not entered and the kinds of file that no format asks for, and why."""
    passed_over: dict[Location, str] = field(default_factory=dict)

    def marked(self, names: Container[str]) -> list[Location]:
        """The unclaimed ones of a format's `markers`, the outermost first."""
        files = (file for file in self.markers if file.name.lower() in names)
        return sorted(files, key=lambda file: (len(file.parts), file.parts))

    def claim(self, places: Iterable[Location]) -> None:
        """Keep files, and folders with all that is below them, from the formats that come later.

        A video must be named itself. `frame_folders` stay, since a pose file may ask for them.
        """
        if not (claimed := {place.parts for place in places}):
            return
        depths = {len(parts) for parts in claimed}

        def is_free(place: Location) -> bool:
            parts = place.parts
            if all(parts[:depth] not in claimed for depth in depths):
                return True
            return parts not in claimed and stem_and_suffix(place.name)[1] in VIDEO_SUFFIXES

        self.files = list(filter(is_free, self.files))
        self.markers = list(filter(is_free, self.markers))
        self.image_folders = {f: state for f, state in self.image_folders.items() if is_free(f)}
        self.unread = {place: why for place, why in self.unread.items() if is_free(place)}

    def pass_over(self, place: Location, reason: str) -> None:
        """Have the user told of something that looks like footage or cameras and is not used."""
        self.passed_over[place] = reason

    def id_of(self, folder: Location) -> str:
        """A scene's id: its path below the input, or its name if it is the input."""
        return as_id("/".join(folder.parts[len(self.top.parts) :]) or folder.name)

    def take(self, suffixes: Container[str]) -> list[Location]:
        """Claim the files with these suffixes."""
        if not any(suffix in suffixes for suffix in self.suffixes):
            return []
        taken: list[Location] = []
        left: list[Location] = []
        for file in self.files:
            (taken if stem_and_suffix(file.name)[1] in suffixes else left).append(file)
        self.files = left
        return taken


def list_input(
    folder: Location,
    suffixes: Container[str],
    cache: ReadCache,
    only: Container[str] | None = None,
    markers: Container[str] = (),
) -> Found:
    """The files with these suffixes and the folders of images, in the folders named in `only`."""
    found = Found(folder, folder, cache)

    marked = set()

    def is_wanted(name: str, suffix: str) -> bool:
        if is_marker := name.lower() in markers:
            marked.add(name)
        if suffix in suffixes:
            found.suffixes.add(suffix)
            return True
        return is_marker

    for listing in walk(folder, is_wanted, _to_enter, only):
        place = listing.folder
        if listing.has_frames:
            found.frame_folders.append(FrameFolder(place, listing.images_state))
        if listing.image_count:
            found.image_folders[place] = listing.images_state
            found.image_counts[place] = listing.image_count
        if marked:
            found.markers += [file for file in listing.files if file.name in marked]
        found.files += listing.files
        for suffix in sorted(listing.other_suffixes):
            if suffix and (reason := why_unread(suffix)):
                found.unread[place / f"*{suffix}"] = reason
        for name in listing.not_entered:
            if name.lower() in SIDE_FOLDERS:
                found.unread[place / name] = NOT_FOOTAGE
    if only_marks := {name for name in marked if stem_and_suffix(name)[1] not in suffixes}:
        found.files = [file for file in found.files if file.name not in only_marks]
    return found


def walk_folders(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that may hold clips, with the names of its files."""
    return walk_disk(root, _to_enter)


def _to_enter(folders: Iterable[str], files: list[str]) -> list[str]:
    if not (names := sorted(folders)):
        return names
    has_clip = any(stem_and_suffix(name)[1] in _CLIP_SUFFIXES for name in files)
    has_clip = has_clip or any(name.lower() in CLIP_FOLDERS for name in names)
    return [
        name
        for name in names
        if name != "lost+found" and not (has_clip and name.lower() in SIDE_FOLDERS)
    ]
