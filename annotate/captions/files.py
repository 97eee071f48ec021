"""Captions that exist already, in the JSON files of CameraCtrl and of the thesis."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from clipset.errors import InputError

_REALESTATE_ID = re.compile(r"[0-9a-f]{16}")


def read_caption_file(path: str | Path) -> dict[str, str]:
    """Captions by clip id, as written. Of a list the first counts; blank ones are left out.

    The file holds {"CLIP.mp4": ["caption"]}, {"CLIP.mp4": "caption"} or
    [{"clip_name": "CLIP", "caption": "caption"}].
    """
    try:
        # Objects become tuples of pairs, since a dict would hide a repeated key.
        document = json.loads(Path(path).read_bytes(), object_pairs_hook=tuple)
        captions: dict[str, str] = {}
        for name, value in _entries(document):
            caption = _caption(name, value)
            if caption and captions.setdefault(_clip_id(name), caption) != caption:
                raise ValueError(f"clip {_clip_id(name)!r} has two different captions")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if not captions:
        raise InputError(f"{path}: holds no captions")
    return captions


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
    caption = " ".join((value or "").split())
    if re.search("[\ud800-\udfff]", caption):  # JSON can spell these, but Parquet cannot.
        raise ValueError(f"the caption of {name!r} holds half of a Unicode character")
    return caption


def _clip_id(name: str) -> str:
    """A folder is part of an id, except CameraCtrl's before a RealEstate10K clip."""
    from clipset.inputs import VIDEO_SUFFIXES, as_id  # Captioners must import without PyAV.

    path = as_id(name.strip().replace("\\", "/").removeprefix("./"))
    stem, dot, suffix = path.rpartition(".")
    clip_id = stem if dot + suffix.lower() in {*VIDEO_SUFFIXES, ".txt"} else path
    last = clip_id.rpartition("/")[2]
    return last if _REALESTATE_ID.fullmatch(last) else clip_id
