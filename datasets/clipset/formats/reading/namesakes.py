"""Finding the video or the folder of frames that has a pose file's name."""

import re
from collections import defaultdict
from collections.abc import Iterator

from clipset.formats.reading.listing import FRAME_FOLDERS
from clipset.store.storage import Location
from clipset.support.names import as_id, stem_and_suffix
from clipset.video.media import FrameFolder, Video

_DOWNLOADED_NAME = re.compile(r".*\[([\w-]{11})\]", re.ASCII)  # yt-dlp's "Title [id]"

Pixels = Video | FrameFolder


def names_of(pixels: Pixels) -> set[str]:
    """The names under which a pose file finds them."""
    name = pixels.path.name
    if isinstance(pixels, FrameFolder):
        return {as_id(pixels.path.parent.name if name.lower() in FRAME_FOLDERS else name)}
    stem = stem_and_suffix(name)[0]
    downloaded = stem.endswith("]") and _DOWNLOADED_NAME.fullmatch(stem)
    return {as_id(stem), *(downloaded.groups() if downloaded else ())}


class ByName:
    def __init__(self, pixels: list[Pixels]) -> None:
        self.named: dict[str | None, list[Pixels]] = {}
        self._namesakes: dict[object, list[Pixels]] = defaultdict(list)
        for each in pixels:
            for name in names_of(each):
                self.named.setdefault(name, []).append(each)
        for shared, namesakes in self.named.items():
            for each in namesakes if len(namesakes) > 1 else ():
                for place in _surroundings(each.path):
                    self._namesakes[shared, place].append(each)

    def nearest(self, name: str | None, pose_file: Location) -> list[Pixels]:
        """Those of this name that share the most of their path with the pose file."""
        if len(namesakes := self.named.get(name, [])) < 2:
            return namesakes
        groups = (self._namesakes.get((name, place)) for place in _surroundings(pose_file))
        return next(filter(None, groups))


def _surroundings(path: Location) -> Iterator[tuple[object, ...]]:
    """What it may have in common with another path, from the most to the least."""
    parts, folder_name = path.parts, path.parent.name
    for depth in range(len(parts), 0, -1):
        yield parts[:depth], parts[:-1]
        yield parts[:depth], folder_name
        yield (parts[:depth],)
