"""Videos without poses: all those that no other format has claimed."""

from dataclasses import replace

from clipset.formats.interface import Format
from clipset.inputs import Found, Source
from clipset.media import Video
from clipset.names import VIDEO_SUFFIXES, as_id, stem_and_suffix


def find_videos(found: Found) -> list[Source]:
    files = sorted(found.take(VIDEO_SUFFIXES), key=lambda file: file.parts)
    sources = (Source("", found.top, Video(file)) for file in files)
    return [replace(each, id=as_id(stem_and_suffix(each.media_name)[0])) for each in sources]


FORMAT = Format(VIDEO_SUFFIXES, find_videos)
