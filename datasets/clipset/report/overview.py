"""The counts and distributions that the terminal and the page both show."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.filesize import decimal

from clipset.curation.columns import attached_columns, score_columns
from clipset.curation.glossary import bad_end
from clipset.curation.motion_columns import motion_columns
from clipset.store.collection import ClipSet
from clipset.store.subsets import PARTS, read_made_by, read_subset, subset_names
from clipset.support.terminal import counted, format_table, printable

BINS = 24
_BARS = " ▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Distribution:
    percentiles: list[float]
    """The least value, 5%, the median, 95% and the greatest."""
    edges: list[float]
    """From the least value to the greatest. A bin holds its lower edge, and the last one both."""
    counts: list[int]

    @classmethod
    def of(cls, values: np.ndarray) -> "Distribution":
        percentiles = np.percentile(values, [0, 5, 50, 95, 100], method="nearest")
        least, greatest = percentiles[[0, -1]]
        edges = np.linspace(least, greatest, (BINS if greatest > least else 1) + 1)
        counts, _ = np.histogram(values, edges)
        return cls(percentiles.tolist(), edges.tolist(), counts.tolist())

    def sparkline(self) -> str:
        heights = np.ceil(np.array(self.counts) / max(self.counts) * (len(_BARS) - 1))
        return "".join(_BARS[int(height)] for height in heights)


@dataclass(frozen=True)
class Overview:
    title: str
    headline: str
    counts: dict[str, dict[str, int]]
    """By topic and then by value, the most common first."""
    values: dict[str, np.ndarray]
    """Each clip's length and scores; NaN where it has none."""
    distributions: dict[str, Distribution]
    subsets: list[str]
    rejections: list[dict[str, Any]]
    """Those of the whole dataset."""
    curation: dict[str, Any]
    """For a subset: the condition, date and steps that `c2v curate` saved with it."""

    def __str__(self) -> str:
        lines = [printable(f"{self.title}: {self.headline}")]
        if where := self.curation.get("where"):
            lines.append(printable(f"  {'Where':<10}{where}"))
        for topic, counts in self.counts.items():
            listing = ", ".join(f"{name} {count:,}" for name, count in counts.items())
            lines.append(printable(f"  {topic:<10}{listing}"))
        if self.subsets:
            lines.append(printable(f"  {'Subsets':<10}{', '.join(self.subsets)}"))
        if self.distributions:
            header = ("", "Least", "5%", "Median", "95%", "Most", "Bad end", "")
            rows = [
                (name, *each.percentiles, bad_end(name), each.sparkline().ljust(BINS))
                for name, each in self.distributions.items()
            ]
            lines += ["", format_table([header, *rows])]
        return "\n".join(lines)


def summarise(clips: ClipSet) -> Overview:
    table = clips.table
    frames = table["frame_count"].to_numpy()
    values = {"frame_count": frames.astype(float), **score_columns(clips)}
    for name, column in attached_columns(clips).items():
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            values[name] = column.cast(pa.float64(), safe=False).to_numpy()
    rejections = ClipSet(clips.dataset, table).rejections
    known = {name: column[np.isfinite(column)] for name, column in values.items()}
    sizes = pc.binary_join_element_wise(
        *(table[n].cast("string") for n in ("width", "height")), "x"
    )
    motions = motion_columns(clips)
    counts = {
        "Split": _parts(clips),
        "Rejected": dict(Counter(each["kind"] for each in rejections).most_common()),
        "Motion": _count(pc.list_flatten(motions["motion"])),
        "Direction": _count(pc.list_flatten(motions["directions"])),
        "Flags": _count(pc.list_flatten(table["flags"])),
        "Folder": _count(table["split"]),
        "Scale": _count(table["scale_source"]),
        "Size": _count(sizes),
        "Captions": _count(pc.if_else(pc.is_null(table["caption"]), "without", "with")),
    }
    size = decimal(int(table["bytes"].to_numpy().sum()))
    return Overview(
        title=clips.dataset.root.resolve().name + (f" ({clips.subset})" if clips.subset else ""),
        headline=f"{counted(len(clips), 'clip')}, {frames.sum():,} frames, {size}",
        counts={topic: each for topic, each in counts.items() if each},
        values={name: column for name, column in values.items() if len(known[name])},
        distributions={name: Distribution.of(each) for name, each in known.items() if len(each)},
        subsets=subset_names(clips.dataset),
        rejections=rejections,
        curation=_curation(clips),
    )


def _parts(clips: ClipSet) -> dict[str, int]:
    """As `c2v curate` split them, whichever folders the clips came from."""
    if clips.subset is None:
        return {}
    name = clips.subset.partition("/")[0]
    return {part: len(read_subset(clips.dataset, f"{name}/{part}")) for part in PARTS}


def _curation(clips: ClipSet) -> dict[str, Any]:
    made_by = read_made_by(clips.dataset, clips.subset) if clips.subset else {}
    return {key: made_by[key] for key in ("where", "date", "total", "steps") if key in made_by}


def _count(labels: pa.ChunkedArray, most: int = 10) -> dict[str, int]:
    ranked = Counter(labels.drop_null().to_pylist()).most_common()
    others = sum(count for _, count in ranked[most:])
    return dict(ranked[:most]) | ({"others": others} if others else {})
