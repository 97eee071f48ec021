"""Going through the folders of an input, on a disk or in a bucket. No file is opened."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from clipset.media import FrameFolder
from clipset.names import CHUNK_SUFFIX, POSE_SUFFIX, VIDEO_SUFFIXES, is_frame_name, stem_and_suffix
from clipset.storage import Location
from clipset.storage.walking import walk, walk_disk

# Beside a clip, these hold its frames, or other things that are not clips of their own.
FRAME_FOLDERS = frozenset({"frames", "images", "rgb", "color", "colour"})
SIDE_FOLDERS = frozenset({"depth", "depths", "confidence", "mask", "masks", "normals", "flow"})
# Datasets that are sorted by kind keep their clips in these, with the side folders beside them.
CLIP_FOLDERS = FRAME_FOLDERS | {"videos", "clips", "poses"}

_CLIP_SUFFIXES = VIDEO_SUFFIXES | {POSE_SUFFIX}
_INPUT_SUFFIXES = _CLIP_SUFFIXES | {CHUNK_SUFFIX}


def list_input(root: Location, only: frozenset[str] | None) -> Iterator[Location | FrameFolder]:
    """Its text files, videos, chunks and folders of frames, from the folders named in `only`."""
    for listing in walk(root, _is_input, is_frame_name, _to_enter, only):
        if listing.has_frames:
            yield FrameFolder(listing.folder, listing.frames_state)
        yield from listing.files


def walk_folders(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that may hold clips, with the names of its files."""
    return walk_disk(root, _to_enter)


def _is_input(name: str) -> bool:
    return stem_and_suffix(name)[1] in _INPUT_SUFFIXES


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
