"""Finding the sources below a folder, in whichever formats they are."""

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
