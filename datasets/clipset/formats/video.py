"""Videos without poses: all those that no other format has claimed."""

from dataclasses import replace

from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.support.names import VIDEO_SUFFIXES, as_id, stem_and_suffix
from clipset.video.media import Video


def find_videos(found: Found) -> list[Source]:
    files = sorted(found.take(VIDEO_SUFFIXES), key=lambda file: file.parts)
    sources = (Source("", found.top, Video(file)) for file in files)
    return [replace(each, id=as_id(stem_and_suffix(each.media_name)[0])) for each in sources]


FORMAT = Format(VIDEO_SUFFIXES, find_videos)
