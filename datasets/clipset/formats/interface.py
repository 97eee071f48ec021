"""What a format states: how its files are found and read, and how clips are written in it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clipset.formats.reading import Found, Source
    from clipset.formats.writing.scene import Scene


@dataclass(frozen=True)
class Format:
    """One layout on disk. It may be read, written, or both."""

    suffixes: frozenset[str] = frozenset()
    """Those of the files that `find` looks for, in lower case and with the dot."""
    find: Callable[["Found"], Iterable["Source"]] | None = None
    """Takes its files out of those that were found, and returns their sources. It reads little."""
    write_clip: Callable[["Scene", Path], Any] | None = None
    """Writes one clip into the export's folder. Several are written at once, on threads."""
    write_shared: Callable[[Iterator[Any], Path], object] = lambda results, _: list(results)
    """Takes what `write_clip` returns for each clip, and writes the files that they share."""
    has_depth: bool = False
    has_video: bool = False
    is_for_training: bool = False
    """It gets the reference cameras where there are any, and the training loader's scale."""
    needs_ascii: bool = False
    markers: frozenset[str] = frozenset()
    """The names, in lower case, of the files by which `find` knows the folder of a scene."""
