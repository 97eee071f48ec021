"""A format that the user names as MODULE:NAME."""

from annotate.plugins import find
from clipset.errors import InputError
from clipset.formats import FORMATS
from clipset.formats.interface import Format


def add_format(name: str, for_workers: bool) -> None:
    """Enter it in the table under that name, where it has first pick of an input's files."""
    if ":" not in name:
        raise InputError(f"--format {name}: c2v knows its own formats; name yours as MODULE:NAME")
    if not isinstance(found := find(name, {}, "format", for_workers), Format):
        raise InputError(f"the format {name} is no clipset.formats.interface.Format")
    FORMATS[name] = found
