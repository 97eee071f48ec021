"""The counts and distributions that the terminal and the page both show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.filesize import decimal

from clipset.curation.columns import score_columns
from clipset.store.collection import ClipSet
from clipset.store.subsets import subset_names
from clipset.support.terminal import counted, format_table, printable

BINS = 24
_BARS = " ▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Distribution:
    percentiles: list[float]
    """The least value, 5%, the median, 95% and the greatest."""
    edges: list[float]
    counts: list[int]
    """The first and last bins also count the half percent beyond them."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Distribution":
        levels = [0, 0.5, 5, 50, 95, 99.5, 100]
        least, low, *middle, high, greatest = np.percentile(values, levels, method="nearest")
        if low == high:  # Then the rare values are what there is to see.
            low, high = least, greatest if greatest > least else least + max(1, abs(least))
        edges = np.linspace(low, high, BINS + 1)
        counts, _ = np.histogram(values.clip(low, high), edges)
        return cls(np.array([least, *middle, greatest]).tolist(), edges.tolist(), counts.tolist())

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

    def __str__(self) -> str:
        lines = [printable(f"{self.title}: {self.headline}")]
        for topic, counts in self.counts.items():
            listing = ", ".join(f"{name} {count:,}" for name, count in counts.items())
            lines.append(printable(f"  {topic:<10}{listing}"))
        if self.subsets:
            lines.append(printable(f"  {'Subsets':<10}{', '.join(self.subsets)}"))
        if self.distributions:
            rows = [(name, *d.percentiles, d.sparkline()) for name, d in self.distributions.items()]
            lines += ["", format_table([("", "Least", "5%", "Median", "95%", "Most", ""), *rows])]
        return "\n".join(lines)


def summarise(clips: ClipSet) -> Overview:
    table = clips.table
    frames = table["frame_count"].to_numpy()
    values = {"frame_count": frames.astype(float), **score_columns(clips)}
    known = {name: column[np.isfinite(column)] for name, column in values.items()}
    sizes = pc.binary_join_element_wise(
        *(table[n].cast("string") for n in ("width", "height")), "x"
    )
    counts = {
        "Rejected": dict(Counter(each["kind"] for each in clips.rejections).most_common()),
        "Motion": _count(pc.list_flatten(table["motion"])),
        "Flags": _count(pc.list_flatten(table["flags"])),
        "Split": _count(table["split"]),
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
    )


def _count(labels: pa.ChunkedArray, most: int = 10) -> dict[str, int]:
    ranked = Counter(labels.drop_null().to_pylist()).most_common()
    others = sum(count for _, count in ranked[most:])
    return dict(ranked[:most]) | ({"others": others} if others else {})
