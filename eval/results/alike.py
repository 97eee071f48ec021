"""Refusing rows that were not made from the same targets."""

from collections.abc import Sequence

from clipset.errors import InputError
from eval.camera.path_errors import path_signature
from eval.comparison.alike import row_difference
from eval.failures import Row
from eval.report import Report, some
from eval.results.entries import Entry


def require_same_targets(entries: Sequence[Entry]) -> None:
    """By names, records and cameras, before anything is scored."""
    asked = [_asked_for(entry) for entry in entries]
    for entry, ours in zip(entries[1:], asked[1:], strict=True):
        for one, other, lacking in (
            (entry, entries[0], asked[0].keys() - ours.keys()),
            (entries[0], entry, ours.keys() - asked[0].keys()),
        ):
            if lacking:
                raise InputError(
                    f"{one.name} and {other.name} were not made from the same targets: only "
                    f"{other.name} has {some(sorted(lacking))}; generate both with one --split"
                )
    _require_alike(entries, asked)
    _require_one_fit(entries)


def _require_one_fit(entries: Sequence[Entry]) -> None:
    """A crop and a stretched copy of the same frames are two targets, whatever their size."""
    models: dict[str, str] = {}
    for entry in entries:
        if entry.frames and entry.frames.fit:
            models.setdefault(entry.frames.fit, entry.name)
        if entry.frames and entry.cameras and entry.cameras.framing:
            models.setdefault(entry.cameras.framing.fit, entry.name)
    if len(models) > 1:
        raise InputError(
            f"the videos of {models['crop']} seem cropped and those of {models['stretch']} "
            "stretched, so they show other targets; if they do not, give --fit"
        )


def require_same_pixels(entries: Sequence[Entry], reports: Sequence[Report]) -> None:
    rows = [
        {entry.target_of(name): row for name, row in report["per_video"].items()}
        for entry, report in zip(entries, reports, strict=True)
    ]
    # A model that is given two frames is no reason to refuse a table.
    _require_alike(
        entries, [{n: r | {"given_frames": None} for n, r in each.items()} for each in rows]
    )


def _require_alike(entries: Sequence[Entry], rows: Sequence[dict[str, Row]]) -> None:
    seen: dict[str, tuple[Entry, Row]] = {}
    for entry, own in zip(entries, rows, strict=True):
        for name, row in filter(lambda item: item[1], own.items()):
            first, theirs = seen.setdefault(name, (entry, row))
            if cause := row_difference(theirs, row):
                raise InputError(
                    f"{first.name} and {entry.name} were not made from the same targets: "
                    f"{name} {cause}"
                )


def _asked_for(entry: Entry) -> dict[str, Row]:
    """What is known of each target, whether or not its video exists."""
    rows: dict[str, Row] = {}
    if entry.frames:
        rows |= {name: {} for name in entry.frames.missing}
        rows |= {name: {"target": pair.record.target} for name, pair in entry.frames.pairs.items()}
    if cameras := entry.cameras:
        rows = {name: {} for name in (*(cameras.missing or ()), *cameras.unreadable)} | rows
        for name, posed in cameras.videos.items():
            path = {"path_signature": path_signature(posed.camera_from_world)}
            rows[name] = rows.get(name, {}) | path | {"frames": len(posed.frames)}
    return {entry.target_of(name): row for name, row in rows.items()}
