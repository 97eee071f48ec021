"""Folders of images without poses: all those that no other format has used."""

from collections.abc import Iterator

from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.realestate10k import names_of
from clipset.store.storage import Location
from clipset.support.names import stem_and_suffix
from clipset.video.image_sorting import (
    MIN_IMAGES,
    NOT_FOOTAGE,
    TOO_FEW,
    Header,
    in_sequences,
    is_side_name,
    named_as_footage,
    read_header,
)
from clipset.video.media import FrameFolder, Video
from clipset.video.photographs import Photographs

# To say at the start which images are left out, so many are opened, the smallest folders first.
MAX_HEADERS = 5000


def find_frames(found: Found) -> Iterator[Source]:
    budget = MAX_HEADERS
    for folder in sorted(_unused_folders(found), key=found.image_counts.__getitem__):
        budget -= (count := found.image_counts[folder])
        if budget < 0 and count < MIN_IMAGES:
            found.pass_over(folder, TOO_FEW)
        elif budget < 0 or _may_have_a_sequence(folder, found):
            state, is_asked_for = found.image_folders[folder], folder == found.listed
            media = Photographs(folder, state, is_asked_for, is_announced=budget >= 0)
            yield Source(found.id_of(folder), found.top, media)


def _unused_folders(found: Found) -> Iterator[Location]:
    if not found.image_folders:
        return
    media = [source.media for source in found.sources if source.media]
    used = {each.path for each in media}
    if not (folders := [folder for folder in found.image_folders if folder not in used]):
        return
    posed = {source.id for source in found.sources if source.pose_file}
    videos = {
        (stem_and_suffix(each.path.name)[0], place)
        for each in media
        if isinstance(each, Video)
        for place in _near(each.path)
    }
    for folder in folders:
        (name,) = names_of(FrameFolder(folder))
        is_extracted = any((name, place) in videos for place in _near(folder))
        if any(map(is_side_name, folder.parts[len(found.listed.parts) :])):
            found.pass_over(folder, NOT_FOOTAGE)
        elif _is_smaller_copy(folder, found):
            found.pass_over(folder, "taken for smaller copies of the folder images, by name")
        elif name in posed or is_extracted or found.id_of(folder) in found.ids:
            found.pass_over(folder, "named like a video or pose file, which is read instead")
        else:
            yield folder


def _near(path: Location) -> tuple[tuple[str, ...], ...]:
    """walk.mp4 and videos/walk.mp4 share one of these with walk/, frames/walk/ and walk/rgb/."""
    return path.parts[:-1], path.parts[:-2]


def _is_smaller_copy(folder: Location, found: Found) -> bool:
    is_named_so = folder.name in ("images_2", "images_4", "images_8")
    return is_named_so and folder.parent / "images" in found.image_folders


def _may_have_a_sequence(folder: Location, found: Found) -> bool:
    files, left_out = named_as_footage(folder, folder == found.listed)
    answers = found.cache.read_each(read_header, [(file,) for file in files])
    if any(isinstance(answer, Exception) for answer in answers):
        return True  # It is rejected when its turn comes, with the cause.
    photos, others = in_sequences(files, [Header(*answer) for answer in answers])
    left_out |= others
    found.passed_over |= left_out
    return bool(photos)


FORMAT = Format(find=find_frames)
