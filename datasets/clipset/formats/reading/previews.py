"""A GIF or a bare stream beside a video of its name is that video's preview or raw material."""

from collections.abc import Container

from clipset.formats.reading.listing import Found
from clipset.store.storage import Location
from clipset.support.names import MAIN_VIDEO_SUFFIXES, POSE_SUFFIX, VIDEO_SUFFIXES, stem_and_suffix

_LESSER_SUFFIXES = VIDEO_SUFFIXES - MAIN_VIDEO_SUFFIXES


def drop_previews(found: Found, asked_for: Container[Location] = ()) -> None:
    """Those in the video's folder, and those anywhere that its pose file would be paired with."""
    if found.suffixes.isdisjoint(_LESSER_SUFFIXES):
        return
    named = [(file, *stem_and_suffix(file.name)) for file in found.files]
    videos = {(file.parent, stem) for file, stem, suffix in named if suffix in MAIN_VIDEO_SUFFIXES}
    posed = {stem for _, stem, suffix in named if suffix == POSE_SUFFIX} & {s for _, s in videos}
    for file, stem, suffix in named:
        is_namesake = suffix in _LESSER_SUFFIXES and (stem in posed or (file.parent, stem) in videos)
        if is_namesake and file not in asked_for:
            found.pass_over(file, "named like another video, which is read instead")
    found.files = [file for file in found.files if file not in found.passed_over]
