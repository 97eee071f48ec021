"""Videos without poses: all those that no other format has claimed."""

from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.videos import video_source
from clipset.support.names import VIDEO_SUFFIXES


def find_videos(found: Found) -> list[Source]:
    files = sorted(found.take(VIDEO_SUFFIXES), key=lambda file: file.parts)
    return [video_source(file, found.top) for file in files]


FORMAT = Format(VIDEO_SUFFIXES, find_videos)
