"""What a run did, in figures and in words."""

from collections import Counter
from dataclasses import dataclass, field

from rich.filesize import decimal

from clipset.support.terminal import counted


@dataclass(frozen=True)
class Projection:
    """What so many inputs cost on this cluster."""

    inputs: int
    hours: float
    bytes: int

    def scaled_to(self, inputs: int) -> "Projection":
        factor = inputs / self.inputs
        return Projection(inputs, self.hours * factor, round(self.bytes * factor))


@dataclass
class Summary:
    clips: int = 0
    frames: int = 0
    bytes: Counter[str] = field(default_factory=Counter)
    """Of the new rows, by column."""
    earlier_clips: int = 0
    """In the dataset before this run, and still there."""
    moved: int = 0
    """Earlier clips whose footage was found under another name, or in another split."""
    replaced: int = 0
    """Earlier clips that gave way to new ones. Their rows are in meta/replaced."""
    copies: int = 0
    """Inputs that hold the same footage as another, which is stored once."""
    unposed_frames: int = 0
    """Frames of the new clips' inputs that were left out, because they have no pose."""
    rejected: Counter[str] = field(default_factory=Counter)
    """By kind of reason, over all the inputs asked for, whichever run tried them."""
    to_try_again: int = 0
    """Of the rejected, those that the next run tries again, since a machine may be to blame."""
    captions_added: int = 0
    """To clips of earlier runs."""
    without_caption: int = 0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    """Added up over the workers."""
    seconds: float = 0.0
    """From when the models were loaded."""
    halved_chunk_frames: int | None = None
    projection: Projection | None = None

    def __str__(self) -> str:
        done = f"{counted(self.clips, 'clip')}, {counted(self.frames, 'frame')}"
        lines = [f"Annotated {done}, in {self.seconds:.1f} s"]
        rows = {
            "Done before": self.earlier_clips and counted(self.earlier_clips, "clip"),
            "Moved": self.moved and f"{counted(self.moved, 'clip')}, now filed where they lie",
            "Replaced": self.replaced and f"{counted(self.replaced, 'clip')}, now in meta/replaced",
            "Copies": self.copies and f"{counted(self.copies, 'input')} with another's footage",
            "Left out": self.unposed_frames
            and f"{counted(self.unposed_frames, 'frame')} without a pose",
            "Rejected": _listing({kind: str(count) for kind, count in self.rejected.most_common()}),
            "Next run": self.to_try_again and f"tries {self.to_try_again} of those again",
            "Captions added": self.captions_added,
            "No caption": self.without_caption and counted(self.without_caption, "clip"),
            "Out of memory": self.halved_chunk_frames
            and f"chunks were cut to {self.halved_chunk_frames} frames",
            "Worker time": _listing(
                {
                    name: f"{seconds:.1f} s"
                    for name, seconds in sorted(self.stage_seconds.items(), key=lambda x: -x[1])
                }
            ),
            "Written": self.bytes
            and f"{decimal(self.bytes.total())} "
            f"({_listing({name: decimal(size) for name, size in self.bytes.items()})})",
            "Projection": self.projection
            and f"all {self.projection.inputs} inputs need about {self.projection.hours:.3g} hours "
            f"on this cluster and {decimal(self.projection.bytes)} of disk",
        }
        return "\n".join(lines + [f"  {name:<15}{text}" for name, text in rows.items() if text])


def _listing(values: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
