"""The options of an export."""

from dataclasses import dataclass
from typing import Annotated, Literal

import tyro

from clipset.errors import InputError
from clipset.formats import FORMATS, READ_ONLY
from clipset.support.options import require_at_least

_WRITTEN = ", ".join(sorted(FORMATS.keys() - READ_ONLY))
_FORMAT_HELP = f"One of {_WRITTEN}, or MODULE:NAME for a format of your own."


@dataclass(frozen=True)
class ExportSettings:
    format: Annotated[str, tyro.conf.arg(help=_FORMAT_HELP)]
    subset: str | None = None
    """Only the clips of this subset from `c2v curate`: NAME, NAME/train or NAME/test."""
    clips: tuple[str, ...] = ()
    """Only the clips with these ids."""
    cameras: Literal["auto", "annotated", "reference"] = "auto"
    """auto takes a clip's reference cameras for the training formats (pixelsplat, cameractrl,
    cami2v, videox-fun), and otherwise the annotated ones, which its depth agrees with."""
    metres: bool = False
    """Write cameras, depth and points in metres. A clip whose metres are not known is refused."""
    motion_caption: bool = False
    """End each caption with what the camera does in the exported frames."""
    every: int = 1
    """Keep every n-th frame, in the formats without a video file."""
    max_points: int = 300_000
    """The most points in a clip's cloud."""
    drop_unsure: float = 0.2
    """The share of each frame's depth, by lowest confidence, that gives no points."""

    def __post_init__(self) -> None:
        require_at_least(self, every=1, max_points=1)
        if not 0 <= self.drop_unsure < 1:
            raise InputError(f"--drop-unsure is a share from 0 to below 1, not {self.drop_unsure}")
