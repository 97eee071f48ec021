"""Captions that exist already, in a table or in the JSON files of CameraCtrl and CamC2V."""

import re
from collections.abc import Iterator

from clipset.errors import InputError
from clipset.store.storage import Location
from clipset.support.names import (
    REALESTATE_ID,
    TABLE_SUFFIXES,
    VIDEO_SUFFIXES,
    listed_id,
    stem_and_suffix,
)
from clipset.support.tables import PATH_COLUMNS, read_table
from clipset.support.text import one_line, read_json

# A million captions of a paragraph each.
MAX_BYTES = 1 << 30
_NAME_COLUMNS = ("id", "clip_id", "clip_name", *PATH_COLUMNS)


def read_caption_file(path: str | Location) -> dict[str, str]:
    """Captions by clip id, as written. Of a list the first counts; blank ones are left out.

    The file holds {"CLIP.mp4": ["caption"]}, {"CLIP.mp4": "caption"} or
    [{"clip_name": "CLIP", "caption": "caption"}], or is a table with a caption and an id or a path.
    """
    return read_caption_entries(path)[0]


def read_caption_entries(path: str | Location) -> tuple[dict[str, str], set[str]]:
    """`read_caption_file`, and those of its keys that were written with a file's suffix."""
    document = _read_pairs(path)
    captions: dict[str, str] = {}
    file_names = set()
    try:
        for name, value in _entries(document):
            caption, clip_id = _caption(name, value), _clip_id(name)
            if caption and captions.setdefault(clip_id, caption) != caption:
                raise ValueError(f"clip {clip_id!r} has two different captions")
            if stem_and_suffix(name.strip())[1] in VIDEO_SUFFIXES:
                file_names.add(clip_id)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if not captions:
        raise InputError(f"{path}: holds no captions")
    return captions, file_names


def _read_pairs(path: str | Location) -> object:
    """Objects become tuples of pairs, since a dict would hide a repeated key."""
    if stem_and_suffix(str(path))[1] not in TABLE_SUFFIXES:
        try:
            return read_json(path, MAX_BYTES, object_pairs_hook=tuple)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
    table = read_table(path, _NAME_COLUMNS, ["caption"])
    if "caption" not in table.columns.column_names:
        raise InputError(f"{path}: needs a column named caption")
    rows = zip(*map(table.values, _NAME_COLUMNS), strict=True)
    names = [next(filter(None, row), None) for row in rows]
    pairs = list(zip(names, table.values("caption"), strict=True))
    for row, (name, caption) in enumerate(pairs):
        if caption and not name:
            raise InputError(f"{table.place(row)}: names no clip")
    return tuple(pair for pair in pairs if pair[0])


def _entries(document: object) -> Iterator[tuple[str, object]]:
    if isinstance(document, tuple):
        yield from document
    elif isinstance(document, list):
        for number, entry in enumerate(document, start=1):
            fields = dict(entry) if isinstance(entry, tuple) else {}
            if not isinstance(fields.get("clip_name"), str) or "caption" not in fields:
                raise ValueError(f'entry {number} needs a "clip_name" and a "caption"')
            yield fields["clip_name"], fields["caption"]
    else:
        raise ValueError('expected {"CLIP.mp4": "caption", ...}')


def _caption(name: str, value: object) -> str:
    if isinstance(value, list):
        value = value[0] if value else None
    if not isinstance(value, str | None):
        raise ValueError(f"the caption of {name!r} is not text")
    caption = one_line(value or "")
    if re.search("[\ud800-\udfff]", caption):  # JSON can spell these, but Parquet cannot.
        raise ValueError(f"the caption of {name!r} holds half of a Unicode character")
    return caption


def _clip_id(name: str) -> str:
    """A folder is part of an id, except CameraCtrl's before a RealEstate10K clip."""
    clip_id = listed_id(name.replace("\\", "/"))
    last = clip_id.rpartition("/")[2]
    return last if REALESTATE_ID.fullmatch(last) else clip_id
