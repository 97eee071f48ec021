"""Video files as sources, and those that only repeat another."""

from collections.abc import Container

from clipset.formats.reading.listing import Found
from clipset.formats.reading.source import Source
from clipset.store.storage import Location
from clipset.support.names import (
    MAIN_VIDEO_SUFFIXES,
    POSE_SUFFIX,
    VIDEO_SUFFIXES,
    as_id,
    stem_and_suffix,
)
from clipset.video.media import Video

_LESSER_SUFFIXES = VIDEO_SUFFIXES - MAIN_VIDEO_SUFFIXES


def video_source(file: Location, top: Location) -> Source:
    name = "/".join([*file.parts[len(top.parts) : -1], stem_and_suffix(file.name)[0]])
    return Source(as_id(name), top, Video(file))


def drop_previews(found: Found, asked_for: Container[Location] = ()) -> None:
    """Pass over a GIF or the like that has the name of a video in its folder, or of a posed one."""
    if found.suffixes.isdisjoint(_LESSER_SUFFIXES):
        return
    named = [(file, *stem_and_suffix(file.name)) for file in found.files]
    videos = {(file.parent, stem) for file, stem, suffix in named if suffix in MAIN_VIDEO_SUFFIXES}
    posed = {stem for _, stem, suffix in named if suffix == POSE_SUFFIX} & {s for _, s in videos}
    for file, stem, suffix in named:
        is_namesake = suffix in _LESSER_SUFFIXES and (
            stem in posed or (file.parent, stem) in videos
        )
        if is_namesake and file not in asked_for:
            found.pass_over(file, "named like another video, which is read instead")
    found.files = [file for file in found.files if file not in found.passed_over]
