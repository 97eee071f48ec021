"""Finding the sources below a folder, in whichever formats they are."""

from clipset.inputs.cache import ReadCache
from clipset.inputs.finding import find_sources
from clipset.inputs.heads import first_line
from clipset.inputs.listing import FRAME_FOLDERS, Found, walk_folders
from clipset.inputs.source import Source

__all__ = [
    "FRAME_FOLDERS",
    "Found",
    "ReadCache",
    "Source",
    "find_sources",
    "first_line",
    "walk_folders",
]
