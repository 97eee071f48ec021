"""Going through the folders of an input, on a disk or in a bucket. No file is opened."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clipset.formats.reading.cache import ReadCache
from clipset.store.storage import Location
from clipset.store.storage.walking import walk, walk_disk
from clipset.support.names import POSE_SUFFIX, VIDEO_SUFFIXES, is_frame_name, stem_and_suffix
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
    cache: ReadCache
    files: list[Location] = field(default_factory=list)
    frame_folders: list[FrameFolder] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)
    """Those of the sources that other formats have returned."""
    asked_for: Location | None = None
    """Where the input is one file: that file. Sources of the others will be left out."""

    def take(self, suffixes: Container[str]) -> list[Location]:
        """Claim the files with these suffixes."""
        taken: list[Location] = []
        left: list[Location] = []
        for file in self.files:
            (taken if stem_and_suffix(file.name)[1] in suffixes else left).append(file)
        self.files = left
        return taken


def list_input(
    top: Location, suffixes: Container[str], cache: ReadCache, only: frozenset[str] | None = None
) -> Found:
    """The files with these suffixes and the folders of frames, in the folders named in `only`."""
    found = Found(top, cache)
    for listing in walk(
        top, lambda name: stem_and_suffix(name)[1] in suffixes, is_frame_name, _to_enter, only
    ):
        if listing.has_frames:
            found.frame_folders.append(FrameFolder(listing.folder, listing.frames_state))
        found.files += listing.files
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
