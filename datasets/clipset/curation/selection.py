"""`c2v curate`: from a condition to a named subset, accounting for every clip left out."""

from dataclasses import asdict, dataclass
from datetime import date
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool

from clipset.curation.columns import flat_table
from clipset.curation.condition import evaluate_terms
from clipset.curation.duplicates import NearDuplicates, Rows
from clipset.curation.splits import given_parts, split
from clipset.curation.stored_landmarks import with_landmarks
from clipset.errors import InputError
from clipset.store.collection import ClipSet, open_some_clips
from clipset.store.storage import Location
from clipset.store.stretches import video_digest
from clipset.store.subsets import subset_path, write_subset
from clipset.support.terminal import counted, format_table, printable

_DUPLICATES_SHOWN = 5


@dataclass(frozen=True)
class Filter:
    name: str
    removed: int
    """Of the clips that the steps before it left."""
    alone: int | None = None
    """For a term of the condition: how many of all clips fail it."""
    unknown: int = 0
    """How many of those fail it because they lack a value."""


@dataclass(frozen=True)
class Selection:
    total: int
    steps: list[Filter]
    duplicates: dict[str, str]
    """Each near-duplicate that meets the condition, with the clip that it repeats."""
    train: list[str]
    test: list[str]
    name: str | None

    def __str__(self) -> str:
        left = self.total - np.cumsum([step.removed for step in self.steps])
        rows = [
            (" ".join(s.name.split()), s.removed, n, s.alone)
            for s, n in zip(self.steps, left, strict=True)
        ]
        header = ("", "Removed", "Left", "Fail it")
        lines = [format_table([header, ("All clips", None, self.total, None), *rows]), ""]
        for step in (each for each in self.steps if each.unknown):
            term, clips = " ".join(step.name.split()), counted(step.unknown, "clip")
            lines.append(printable(f"{term} fails for {clips} whose value is NULL."))
        for copy, original in islice(self.duplicates.items(), _DUPLICATES_SHOWN):
            lines.append(printable(f"{copy} repeats {original}"))
        if (more := len(self.duplicates) - _DUPLICATES_SHOWN) > 0:
            lines.append(f"and {more:,} more, which a saved subset lists")
        train, test = len(self.train), len(self.test)
        if self.name is None:
            lines.append(
                f"{train:,} to train on and {test:,} to test on. Give a NAME to save them."
            )
        else:
            parts = f"{self.name}/train has {train:,} and {self.name}/test {test:,}"
            lines.append(f"Saved subset {self.name}, of {counted(train + test, 'clip')}: {parts}.")
        return "\n".join(lines)


def curate(
    dataset: str | Location,
    name: str | None = None,
    *,
    where: str | None = None,
    keep_duplicates: bool = False,
    test_share: float = 0.1,
    seed: int = 0,
    replace: bool = False,
) -> Selection:
    """Choose clips by a SQL condition, drop near-duplicates, and split the rest by source video.

    Given a `name`, the ids are saved as the subsets `NAME/train` and `NAME/test`. No shard changes.
    The other arguments are the options of `c2v curate`, and the result prints as its table.

    Example:
        clipset.curate("dataset", "good", where="blur < 0.5 AND NOT still")
        train = clipset.open("dataset", subset="good/train")
    """
    if not 0 <= test_share <= 1:
        raise InputError(f"--test-share must be between 0 and 1, not {test_share}")
    clips = open_some_clips(dataset)
    if name is not None and subset_path(clips.dataset, name).exists() and not replace:
        raise InputError(
            f"{dataset}: has a subset named {name}; add --replace or take another name"
        )
    table, is_kept, steps = flat_table(clips, where or ""), np.ones(len(clips), bool), []

    def keep(step: str, passes: np.ndarray, *counts: int) -> None:
        steps.append(Filter(step, int((is_kept & ~passes).sum()), *counts))
        is_kept[~passes] = False

    for term, truth in [] if where is None else evaluate_terms(table, where):
        passes = truth.fill_null(False).to_numpy()
        keep(term, passes, int((~passes).sum()), truth.null_count)
        if name is not None and not is_kept.any():
            raise InputError(f"no clip is left after {term}, so nothing was saved")
    # Over the whole dataset, so that no subset trains on what another one tests on.
    digests = pc.struct_field(clips.table["origin"], "digest").to_pylist()
    copies = NearDuplicates(with_landmarks(clips), list(map(video_digest, digests)))
    is_train, is_test = split(clips.table, copies.links, test_share, seed)
    if not (is_train | is_test).all():
        keep("Shares a video with the given test clips", is_train | is_test)
    best_first = _best_first(table)
    originals = copies.redundant(best_first[is_kept[best_first]])
    if not keep_duplicates:
        keep("Near-duplicates", ~np.isin(np.arange(len(clips)), list(originals)))

    duplicates = {clips.ids[row]: clips.ids[originals[row]] for row in sorted(originals)}
    train, test = (table["id"].filter(part & is_kept).to_pylist() for part in (is_train, is_test))
    if name is not None:
        made_by = {"where": where, "test_share": test_share, "seed": seed}
        found = {"keep_duplicates": keep_duplicates, "duplicates": duplicates}
        counts = {"date": str(date.today()), "total": len(clips), "steps": list(map(asdict, steps))}
        write_subset(clips.dataset, name, train, test, made_by | counts | found)
    return Selection(len(clips), steps, duplicates, train, test, name)


def matching(clips: ClipSet, where: str) -> Bool[np.ndarray, "clip"]:
    """Which clips meet a condition."""
    terms = evaluate_terms(flat_table(clips, where), where)
    return np.logical_and.reduce([truth.fill_null(False).to_numpy() for _, truth in terms])


def narrowed(clips: ClipSet, where: str) -> ClipSet:
    """The clips that meet a condition, of which there must be one."""
    if not (passes := matching(clips, where)).any():
        raise InputError(f"--where: no clip meets {printable(where)}")
    return ClipSet(clips.dataset, clips.table.filter(passes), clips.subset)


def _best_first(table: pa.Table) -> Rows:
    """Of near-duplicates, a given test clip stays; else the longest, largest and sharpest."""
    keys = [(name, "descending") for name in ("is_given_test", "frame_count", "height")]
    keys += [("blur", "ascending")] if "blur" in table.column_names else []
    marked = table.append_column("is_given_test", pa.array(given_parts(table)[1]))
    return pc.sort_indices(marked, keys).to_numpy().astype(int)
