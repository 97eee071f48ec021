"""Finding the sources below a folder, in whichever formats they are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clipset.formats.reading.cache import ReadCache
    from clipset.formats.reading.finding import find_sources, survey
    from clipset.formats.reading.heads import first_line
    from clipset.formats.reading.listing import FRAME_FOLDERS, Found, walk_folders
    from clipset.formats.reading.source import Source

__all__ = [
    "FRAME_FOLDERS",
    "Found",
    "ReadCache",
    "Source",
    "find_sources",
    "first_line",
    "survey",
    "walk_folders",
]

# Imported when they are asked for, so that reading a calibration needs no video decoder.
_MODULES = {"ReadCache": "cache", "first_line": "heads", "Source": "source"}
_MODULES |= dict.fromkeys(("find_sources", "survey"), "finding")
_MODULES |= dict.fromkeys(("FRAME_FOLDERS", "Found", "walk_folders"), "listing")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
