"""The HTML report: one file that holds every clip's figures, and pictures of some."""

import base64
import hashlib
import json
import re
from datetime import datetime
from importlib.resources import files
from string import Template
from typing import Any

from clipset.curation.glossary import SCORES
from clipset.errors import InputError
from clipset.pictures import MASK_COLOURS
from clipset.report.columns import for_page, read_columns
from clipset.report.gallery import picture, worth_seeing
from clipset.report.overview import Overview
from clipset.store.collection import ClipSet
from clipset.store.storage import Location, is_within, locate
from clipset.store.storage.store import STORES

REJECTIONS_LISTED = 200
# They are joined into one module, in this order.
_SCRIPTS = ("elements", "columns", "filter", "summary", "histogram", "sidebar", "cards", "main")
# Reports get passed on, and the folders of an absolute path give away names of users and projects.
_FOLDERS = re.compile(rf"""(?<![^\s'"(])(?:(?:{"|".join(STORES)}):/)?/(?:[^/:]*[^/:\s'"(]/)+""")


def write_report(
    clips: ClipSet, overview: Overview, file: str | Location | None, pictures: int
) -> Location:
    """Write the page, by default into the dataset's meta folder, and return its path."""
    # No subset's name holds an @, so good/train and good-train get a file each.
    name = f"report-{clips.subset.replace('/', '@')}" if clips.subset else "report"
    path = locate(file) if file else clips.dataset.meta / f"{name}.html"
    if path.suffix.lower() not in (".html", ".htm"):  # A slip must not overwrite a shard or video.
        raise InputError(f"{path}: the report's name must end in .html")
    if is_within(path, clips.dataset.shards):
        raise InputError(f"{path}: nothing but shards may lie in {clips.dataset.shards}")
    if pictures < 0:
        raise InputError("--pictures cannot be negative")
    columns = read_columns(clips)
    entries, left_out = for_page(columns)
    drawn = {row: picture(clips[row]) for row in worth_seeing(clips, columns, pictures)}
    errors = {
        row: _FOLDERS.sub("", each["error"]) for row, each in drawn.items() if "error" in each
    }
    data = {
        "title": overview.title,
        "headline": overview.headline,
        "date": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        "subset": clips.subset,
        "curation": overview.curation,
        "counts": {topic: list(counts.items()) for topic, counts in overview.counts.items()},
        "rejections": _first_rejections(overview),
        "columns": entries,
        "leftOut": left_out,
        "scoreOrder": [name for scores in SCORES.values() for name in scores],
        "maskColours": {label.name.lower(): colour for label, colour in MASK_COLOURS.items()},
        "pictures": {row: each["jpeg"] for row, each in drawn.items() if row not in errors},
        "unreadable": errors,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_fill_page(data).encode())
    return path


def _fill_page(data: dict[str, Any]) -> str:
    """Users' text is only ever in the JSON, from where the script puts it into text nodes."""

    def asset(name: str) -> str:
        return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

    script = "\n".join(asset(f"{name}.js") for name in _SCRIPTS)
    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _first_rejections(overview: Overview) -> list[tuple[str, list[tuple[str, str]]]]:
    by_kind: dict[str, list[tuple[str, str]]] = {}
    for each in overview.rejections:
        if len(listed := by_kind.setdefault(each["kind"], [])) < REJECTIONS_LISTED:
            listed.append((each["id"], _FOLDERS.sub("", each["reason"])))
    return list(by_kind.items())
