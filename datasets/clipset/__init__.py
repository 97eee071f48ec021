"""The data of c2v: cameras, videos, input formats and annotated clips."""

from pathlib import Path
from typing import TYPE_CHECKING

from clipset.errors import InputError

if TYPE_CHECKING:
    from clipset.collection import ClipSet

__all__ = ["InputError", "open"]


def open(path: str | Path, subset: str | None = None) -> "ClipSet":
    """The clips in an output folder of `c2v annotate`, or in a subset from `c2v curate`."""
    from clipset.collection import open_clips  # Camera code must import without pyarrow.

    return open_clips(path, subset)
