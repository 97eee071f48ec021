"""Places on a disk or in a cloud's bucket. Only this package knows which is which.

A local place is a plain `Path`. An `ObjectPath` has the methods of `Path` that suit objects.
"""

import os
import re
from pathlib import Path
from typing import IO

from clipset.errors import InputError
from clipset.store.storage.files import writing_whole
from clipset.store.storage.object_path import ObjectPath
from clipset.store.storage.store import STORES, store_type

Location = Path | ObjectPath

# `Path("s3://a")` keeps only one of the slashes.
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]+(?=://)|s3a?|gs|az|https?)://?(?P<bucket>[^/]*)(?P<key>.*)",
    re.IGNORECASE | re.DOTALL,
)
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_SIGNED = re.compile(r"[?&](sig|(x-amz-|x-goog-)?signature)=", re.IGNORECASE)


def is_url(place: str | Location) -> bool:
    return _URL.fullmatch(str(place)) is not None


def locate(place: str | Location) -> Location:
    """What a user's path or URL names. Nothing is read, and a path stays relative."""
    if isinstance(place, ObjectPath):
        return place
    if (url := _URL.fullmatch(os.fspath(place))) is None:
        return Path(place)
    # These messages leave out the URL, which may hold a secret.
    if (scheme := url["scheme"].lower()) not in STORES:
        forms = ", ".join(f"{each}://BUCKET/FOLDER" for each in STORES)
        raise InputError(f"{scheme}:// is not supported: give a path or one of {forms}")
    if not _BUCKET.fullmatch(url["bucket"]) or _SIGNED.search(url["key"]):
        raise InputError(
            f"write the address as {scheme}://BUCKET/FOLDER, and set {store_type(scheme).keys_hint}"
        )
    return ObjectPath(scheme, url["bucket"]) / url["key"].strip("/")


def real_name(place: Location) -> str:
    """The same for every way of naming the place."""
    return os.path.realpath(place) if isinstance(place, Path) else str(place)


def file_state(path: Location) -> tuple[int, int | str] | None:
    """Changes whenever the file may have. After a listing it costs no request."""
    try:
        if isinstance(path, Path):
            return (local := path.stat()).st_size, local.st_mtime_ns
        return (status := path.stat()).st_size, status.version
    except OSError:  # Whoever reads the file will say why.
        return None


def write_whole(path: Location, content: bytes) -> None:
    """No reader sees half of it."""
    if not isinstance(path, Path):
        return path.write_bytes(content)
    with writing_whole(path) as partial:
        partial.write_bytes(content)


def storage_environment(*places: Location) -> dict[str, str]:
    """The variables with which another machine reaches these places. They hold secrets."""
    kinds = (store_type(place.scheme) for place in places if isinstance(place, ObjectPath))
    return {key: os.environ[key] for kind in kinds for key in kind.portable if key in os.environ}


def path_or_file(path: Location) -> Path | IO[bytes]:
    """For a library that reads either, and reads faster from a path."""
    return path if isinstance(path, Path) else path.open("rb")


def is_within(place: Location, folder: Location) -> bool:
    """Whether `place` is or lies below `folder`, once links are followed."""
    parts = folder.resolve().parts
    return place.resolve().parts[: len(parts)] == parts


def files_in(folder: Location, suffix: str) -> list[Location]:
    """Those with this suffix that are not hidden, by name; none if the folder is missing."""
    try:
        entries: list[Location] = list(folder.iterdir())
    except FileNotFoundError:
        return []
    wanted = (each for each in entries if each.name.endswith(suffix) and each.name[0] != ".")
    return sorted(wanted, key=lambda each: each.name)
