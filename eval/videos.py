"""Finding videos, as files or folders of frames, and pairing them with others by name."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from clipset.errors import InputError, VideoError
from clipset.formats.reading import FRAME_FOLDERS, walk_folders
from clipset.images import resize
from clipset.support.names import IMAGE_SUFFIXES, MAIN_VIDEO_SUFFIXES, VIDEO_SUFFIXES, as_id
from clipset.video import all_frames, frame_times_us
from clipset.video.display import Image
from clipset.video.image_files import decode_image
from clipset.video.media import file_digest
from fdcomp.frame_order import in_frame_order

Fit = Literal["crop", "stretch"]
ExtraFrames = Literal["drop", "spread"]


@dataclass(frozen=True)
class Video:
    path: Path
    """A video file, a folder of numbered images, or one image."""
    kept: tuple[int, ...] | None = None
    """The numbers of the frames that count, where not all do."""
    pixel_aspect: float = 1.0
    """Of a video that was stretched. Its frames are enlarged to square pixels."""

    def files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        images = [path for path in self.path.iterdir() if _has_suffix(path.name, IMAGE_SUFFIXES)]
        try:
            return in_frame_order(images)
        except ValueError as error:
            raise InputError(f"{self.path}: {error}") from None

    def frame_count(self) -> int:
        """Refuses a truncated file."""
        return self._count() if self.kept is None else len(self.kept)

    def frames(self) -> Iterator[Image]:
        """One RGB frame at a time, all of one size."""
        wider, higher = max(1, self.pixel_aspect), max(1, 1 / self.pixel_aspect)
        for number, frame in enumerate(self._frames()):
            if self.kept is None or number in self.kept:
                yield resize(frame, round(frame.shape[0] * higher), round(frame.shape[1] * wider))

    def size(self) -> tuple[int, int]:
        height, width, _ = next(self.frames()).shape
        return height, width

    def digest(self) -> bytes:
        """Changes whenever its frames do."""
        view = repr((self.kept, self.pixel_aspect)).encode()
        return hashlib.sha256(b"".join([view, *self._hashes()])).digest()

    def reduced(self, count: int, extra_frames: ExtraFrames) -> Self:
        """With its first `count` frames, or as many at even steps."""
        last = count - 1 if extra_frames == "drop" else self._count() - 1
        return replace(self, kept=tuple(np.linspace(0, last, count).round().astype(int).tolist()))

    def _hashes(self) -> Iterator[bytes]:
        return map(file_digest, self.files())

    def _count(self) -> int:
        return len(frame_times_us(self.path) if self._is_encoded() else self.files())

    def _frames(self) -> Iterator[Image]:
        if self._is_encoded():
            yield from all_frames(self.path)
            return
        shape = None
        for path in self.files():
            image = decode_image(path.read_bytes(), str(path))
            shape = shape or image.shape
            if image.shape != shape:
                raise VideoError(f"{path}: not the size of the frames before it")
            yield image

    def _is_encoded(self) -> bool:
        return not self.path.is_dir() and not _has_suffix(self.path.name, IMAGE_SUFFIXES)


def find_videos(root: Path) -> dict[str, Video]:
    """The videos at or below `root`, by name."""
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    paths = [] if root.is_dir() else [root]
    for folder, files in walk_folders(root) if root.is_dir() else ():
        videos = [folder / file for file in files if _has_suffix(file, MAIN_VIDEO_SUFFIXES)]
        # A GIF or its like is a preview beside a video of its name, or alone among frames.
        others = [folder / file for file in files if _has_suffix(file, VIDEO_SUFFIXES)]
        image_count = sum(_has_suffix(file, IMAGE_SUFFIXES) for file in files)
        # Images beside a video are its previews, and one image is a plot.
        is_frame_folder = not videos and image_count > 1 >= len(others)
        stems = {video.stem for video in videos}
        videos += [video for video in others if video.stem not in stems]
        paths += [folder] if is_frame_folder else videos
    if not paths:
        raise InputError(f"{root}: holds no videos and no folders of frames")
    return {name: Video(path.absolute()) for name, path in _by_name(root, paths).items()}


def is_one_video(root: Path) -> bool:
    """Two of these pair whatever their names."""
    return list(find_videos(root).values()) == [Video(root.absolute())]


def find_files(root: Path, suffix: str) -> dict[str, Path]:
    """The files of one kind below `root` by name, or `root` itself if it is a file."""
    if root.is_file():
        return _by_name(root, [root])
    paths = (folder / file for folder, files in walk_folders(root) for file in files)
    return _by_name(root, (path for path in paths if path.suffix.lower() == suffix))


def pair_names(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """Each name's partner: the same name, else the one that differs only by leading folders."""
    others_by_stem = defaultdict(list)
    for other in others:
        others_by_stem[other.rpartition("/")[2]].append(other)
    name_of: dict[str, str] = {}
    for name in names:
        alike = others_by_stem[name.rpartition("/")[2]]
        partners = (
            [name]
            if name in alike
            else [
                other for other in alike if other.endswith(f"/{name}") or name.endswith(f"/{other}")
            ]
        )
        if len(partners) > 1:
            raise InputError(
                f"{name} could pair with {partners[0]} or {partners[1]}; give the folder of one"
            )
        if partners and name_of.setdefault(partners[0], name) != name:
            raise InputError(
                f"{name_of[partners[0]]} and {name} both pair with {partners[0]}; "
                "give the folder of one"
            )
    return {name: other for other, name in name_of.items()}


def missing_names(partners: dict[str, str], others: Iterable[str]) -> dict[str, str]:
    """The others that lack a partner, each under the name that its partner would have.

    Where the names pair only within `test/`, nothing is missing from `train/`.
    """
    folders = {
        other.removesuffix(name) if other.endswith(name) else "" for name, other in partners.items()
    }
    missing = {}
    for other in sorted(set(others) - set(partners.values())):
        if holding := [folder for folder in folders if other.startswith(folder)]:
            name = other.removeprefix(min(holding, key=len))
            missing[other if name in partners or name in missing else name] = other
    return missing


def _by_name(root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        name = name_below(root, path)
        if found.setdefault(name, path) != path:
            raise InputError(f"{found[name]} and {path} are both named {name}; move one away")
    return dict(sorted(found.items()))


def name_below(root: Path, path: Path) -> str:
    """The path below `root` without its suffix. `a/a.mp4` and `a/frames` are both `a`."""
    parts = list(path.relative_to(root).parts or [path.resolve().name])
    if not path.is_dir():
        parts[-1] = path.stem
    elif len(parts) > 1 and parts[-1].lower() in FRAME_FOLDERS:
        parts.pop()
    if parts[-2:] == [parts[-1]] * 2:
        parts.pop()
    return as_id("/".join(parts))


def _has_suffix(name: str, suffixes: frozenset[str]) -> bool:
    return Path(name).suffix.lower() in suffixes and not name.startswith(".")
