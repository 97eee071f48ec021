"""Finding the pose files and videos below a folder, and pairing them."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from clipset.errors import InputError, MissingVideoError
from clipset.media import FrameFolder, Media, Video, is_frame_name
from clipset.pixelsplat import CHUNK_SUFFIX, PackedClip, indexed_keys, read_keys
from clipset.posefile import Trajectory, read_pose_file, starts_with_numbers

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"}
    | {".3gp", ".flv", ".wmv", ".ogv"}
)
# Beside a clip, these hold its frames, or other things that are not clips of their own.
FRAME_FOLDERS = frozenset({"frames", "images", "rgb", "color", "colour"})
SIDE_FOLDERS = frozenset({"depth", "depths", "confidence", "mask", "masks", "normals", "flow"})
# Datasets that are sorted by kind keep their clips in these, with the side folders beside them.
CLIP_FOLDERS = FRAME_FOLDERS | {"videos", "clips", "poses"}
SPLITS = frozenset({"train", "test", "val", "validation"})

_YOUTUBE_URL = re.compile(
    r"(?:/watch/?\?(?:\S*&)?v=|youtu\.be/|/shorts/|/embed/)([\w-]{1,64})", re.ASCII
)
_DOWNLOADED_NAME = re.compile(r".*\[([\w-]{11})\]", re.ASCII)  # yt-dlp's "Title [id]"
_HEAD_BYTES = 2048


@dataclass(frozen=True)
class Source:
    """A pose file with its pixels, a clip in a pixelSplat chunk, or a video without poses."""

    id: str
    media: Media | None
    pose_file: Path | None = None
    fault: InputError | None = None
    """Why it cannot be used, where that shows without reading it."""

    @property
    def path(self) -> Path:
        """The file that gives it its id."""
        if self.pose_file is not None:
            return self.pose_file
        assert self.media is not None
        return self.media.path

    def files(self) -> list[Path]:
        pose_files = [self.pose_file] if self.pose_file else []
        return pose_files + (self.media.files() if self.media else [])

    def reference(self) -> Trajectory | None:
        if isinstance(self.media, PackedClip):
            return self.media.reference()
        return read_pose_file(self.pose_file) if self.pose_file else None

    def split(self, root: Path) -> str | None:
        """The name of the train or test folder that it lies in, `root` included."""
        top = root if root.is_dir() else root.parent
        folders = self.path.parent.relative_to(top.parent).parts
        return next((name.lower() for name in reversed(folders) if name.lower() in SPLITS), None)


def find_sources(root: str | Path) -> list[Source]:
    """Every source in a file or below a folder, sorted by id."""
    root = Path(os.path.abspath(root))  # noqa: PTH100 (resolving a link would change its id)
    if root.is_dir():
        return _pair(_list(walk_folders(root)), root)
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if _suffix(root.name) == CHUNK_SUFFIX:
        return _one_per_id(_unpack([root], root.parent))
    # A single file is paired within its folder only.
    near = FRAME_FOLDERS | {root.stem}
    listing = _list(walk_folders(root.parent, only=near))
    listing.chunks.clear()
    sources = [source for source in _pair(listing, root.parent) if root in source.files()[:2]]
    if not sources:
        raise InputError(f"{root}: neither a video nor a RealEstate10K pose file")
    return sources


def video_name(source_line: str) -> str | None:
    """The name of the uncut video that a pose file's first line links to: YouTube's id, if any."""
    found = _YOUTUBE_URL.search(source_line)
    # Mirrors keep YouTube's ids, but on another site "/embed/video" names no one video.
    if found and ("youtu" in source_line or len(found[1]) == 11):
        return found[1]
    if is_link(link := source_line.strip()):
        return f"link-{hashlib.sha256(link.encode()).hexdigest()[:16]}"
    return None


def video_names(folder: Path) -> set[str]:
    """The names under which pose files would find the videos below a folder."""
    return set(_list(walk_folders(folder)).videos)


def first_line(pose_file: Path) -> str:
    return next(iter(_first_lines(pose_file)), "").strip()


def is_link(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


@dataclass
class _Listing:
    texts: list[Path] = field(default_factory=list)
    chunks: list[Path] = field(default_factory=list)
    videos: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    frame_folders: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))


def walk_folders(
    root: Path, only: frozenset[str] | None = None
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files. Links are followed, but not round a loop."""

    def fail(error: OSError) -> None:
        if Path(error.filename).name != "lost+found":
            raise error

    seen = set()
    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        files = sorted(name for name in files if not name.startswith("."))
        has_clip = any(_suffix(name) in VIDEO_SUFFIXES or _suffix(name) == ".txt" for name in files)
        has_clip = has_clip or any(name.lower() in CLIP_FOLDERS for name in folders)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and not (has_clip and name.lower() in SIDE_FOLDERS)
            and (only is None or name in only)
        )
        yield Path(folder), files


def _list(folders: Iterable[tuple[Path, list[str]]]) -> _Listing:
    listing = _Listing()
    for folder, names in folders:
        if any(map(is_frame_name, names)):
            owner = folder.parent if folder.name.lower() in FRAME_FOLDERS else folder
            listing.frame_folders[as_id(owner.name)].append(folder)
        for name in names:
            if _suffix(name) == ".txt":
                listing.texts.append(folder / name)
            elif _suffix(name) == CHUNK_SUFFIX:
                listing.chunks.append(folder / name)
            elif _suffix(name) in VIDEO_SUFFIXES:
                video = folder / name
                downloaded = _DOWNLOADED_NAME.fullmatch(video.stem)
                for key in {as_id(video.stem), *(downloaded.groups() if downloaded else ())}:
                    listing.videos[key].append(video)
    return listing


def _pair(listing: _Listing, root: Path) -> list[Source]:
    sources = []
    claimed: set[Path] = set()
    for text in listing.texts:
        clip_id, head = as_id(text.stem), _first_lines(text)
        cut, folders = listing.videos.get(clip_id, []), listing.frame_folders.get(clip_id, [])
        if not _is_pose_file(head, has_pixels=bool(cut or folders)):
            continue
        video_id = video_name(head[0]) if head else None
        whole = listing.videos.get(video_id or "", [])
        nearest = _nearest(cut or folders or whole, text)
        claimed.update(nearest, whole)
        if len(nearest) == 1:
            is_cut = bool(cut) and clip_id != video_id
            media = FrameFolder(nearest[0]) if nearest[0] in folders else Video(nearest[0], is_cut)
            sources.append(Source(clip_id, media, text))
        elif nearest:
            fault = InputError(f"{text}: could belong to {' or '.join(map(str, nearest))}")
            sources.append(Source(clip_id, None, text, fault))
        else:
            names = clip_id + (f" or {video_id}" if video_id else "")
            fault = MissingVideoError(f"{text}: found no video or folder of frames named {names}")
            sources.append(Source(clip_id, None, text, fault))
    for video in sorted({path for paths in listing.videos.values() for path in paths} - claimed):
        sources.append(
            Source(as_id(video.relative_to(root).with_suffix("").as_posix()), Video(video))
        )
    packed = _unpack(listing.chunks, root)
    # People keep the published pose files beside the chunks that were made from them.
    packed_ids = {source.id for source in packed}
    sources = [source for source in sources if source.media or source.id not in packed_ids]
    return _one_per_id(sources + packed)


def _unpack(chunks: list[Path], root: Path) -> list[Source]:
    indices = {folder: indexed_keys(folder) for folder in {chunk.parent for chunk in chunks}}
    sources = []
    for chunk in chunks:
        try:
            keys = indices[chunk.parent].get(chunk.name) or read_keys(chunk)
            sources += [Source(as_id(key), PackedClip(chunk, key)) for key in keys]
        except InputError as fault:
            name = as_id(chunk.relative_to(root).as_posix())
            sources.append(Source(name, PackedClip(chunk, name), fault=fault))
    return sources


def _first_lines(text: Path) -> list[str]:
    head = ""
    # An unreadable file ends no run: if it has pixels, it is rejected when its turn comes.
    with suppress(OSError), text.open(encoding="utf-8-sig", errors="replace") as file:
        # Without its zero bytes UTF-16 is recognised too, and so is refused by name later.
        head = file.read(_HEAD_BYTES).replace("\0", "").lstrip("\ufffd")
    return [line for line in head.split("\n") if line.strip()][:4]


def _is_pose_file(head: list[str], has_pixels: bool) -> bool:
    """Tells pose files, even broken ones, from notes, captions, lists and other trajectories."""
    numbers = [line for line in head if starts_with_numbers(line)]
    has_link = bool(head) and is_link(head[0].lstrip())
    if has_pixels:
        return bool(numbers) or has_link or not head
    is_wide = any(len(re.split(r"[\s,;]+", line.strip())) > 16 for line in numbers)
    return is_wide or (has_link and bool(numbers))


def _nearest(candidates: list[Path], pose_file: Path) -> list[Path]:
    """The candidates that share the most of their path with the pose file."""

    def closeness(path: Path) -> tuple[int, bool, bool]:
        shared = len(Path(os.path.commonpath([path, pose_file])).parts)
        return shared, path.parent == pose_file.parent, path.parent.name == pose_file.parent.name

    best = max(map(closeness, candidates), default=None) if len(candidates) > 1 else None
    return [path for path in candidates if best is None or closeness(path) == best]


def _one_per_id(sources: list[Source]) -> list[Source]:
    by_id = defaultdict(list)
    for source in sources:
        by_id[source.id].append(source)
    unique = []
    for clip_id, (first, *others) in sorted(by_id.items()):
        if rivals := [other for other in others if not _is_copy(first, other)]:
            fault = InputError(f"{first.path} and {rivals[0].path} both have the id {clip_id}")
            first = replace(first, fault=fault)
        unique.append(first)
    return unique


def _is_copy(first: Source, second: Source) -> bool:
    if first.pose_file is None or second.pose_file is None or first.media != second.media:
        return False
    return first.pose_file.read_bytes() == second.pose_file.read_bytes()


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def as_id(name: str) -> str:
    return storable(unicodedata.normalize("NFC", name))  # macOS decomposes accents.


def storable(text: str) -> str:
    """`text` with the bytes of a file name that are not UTF-8 written as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
