"""The HTML report: one file that holds every clip's figures, and pictures of some."""

import base64
import hashlib
import json
import re
from dataclasses import asdict
from importlib.resources import files
from string import Template
from typing import Any

import cv2
import numpy as np
import pyarrow.compute as pc

from clipset.errors import InputError
from clipset.pictures import draw_clip
from clipset.report.overview import Overview
from clipset.store.collection import ClipSet
from clipset.store.storage import Location, is_within, locate

REJECTIONS_LISTED = 200
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 80]
# Reports get passed on, and the folders of an absolute path give away names of users and projects.
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:s3:/)?/(?:[^/:]*[^/:\s'"(]/)+""")


def write_report(
    clips: ClipSet, overview: Overview, file: str | Location | None, pictures: int
) -> Location:
    """Write the page, by default into the dataset's meta folder, and return its path."""
    name = "-".join(["report", *(clips.subset.split("/") if clips.subset else [])])
    path = locate(file) if file else clips.dataset.meta / f"{name}.html"
    if path.suffix.lower() not in (".html", ".htm"):  # A slip must not overwrite a shard or video.
        raise InputError(f"{path}: the report's name must end in .html")
    if is_within(path, clips.dataset.shards):
        raise InputError(f"{path}: nothing but shards may lie in {clips.dataset.shards}")
    if pictures < 0:
        raise InputError("--pictures cannot be negative")
    table = clips.table
    data = {
        "title": overview.title,
        "headline": overview.headline,
        "counts": overview.counts,
        "distributions": {name: asdict(each) for name, each in overview.distributions.items()},
        "rejections": _first_rejections(clips),
        "ids": clips.ids,
        "captions": table["caption"].fill_null("").to_pylist(),
        "sources": table["source"].to_pylist(),
        "motions": pc.binary_join(table["motion"], " ").to_pylist(),
        "flags": pc.binary_join(table["flags"], " ").to_pylist(),
        "values": {name: _base64(each.astype("<f4")) for name, each in overview.values.items()},
        "pictures": {row: _picture(clips, row) for row in _worth_seeing(overview, pictures)},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_fill_page(data).encode())
    return path


def _fill_page(data: dict[str, Any]) -> str:
    """Users' text is only ever in the JSON, from where the script puts it into text nodes."""
    page, style, script = (
        files(__package__).joinpath(f"report.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _worth_seeing(overview: Overview, count: int) -> list[int]:
    """The clips that sorting brings to the top, and as many at random."""
    scores = overview.values.values()
    shuffled = np.random.default_rng(0).permutation(len(next(iter(scores), [])))[:count]
    orders = [np.argsort(sign * each, kind="stable")[:count] for each in scores for sign in (1, -1)]
    extremes = list(dict.fromkeys(np.transpose(orders).ravel().tolist()))[: count // 2]
    return sorted(list(dict.fromkeys([*extremes, *shuffled.tolist()]))[:count])


def _picture(clips: ClipSet, row: int) -> dict[str, str]:
    try:
        picture = draw_clip(clips[row])
    except InputError as error:  # Finding damage is what a report is for.
        return {"error": _FOLDERS.sub("", str(error))}
    return {"jpeg": _base64(cv2.imencode(".jpg", picture[..., ::-1], _JPEG)[1])}


def _first_rejections(clips: ClipSet) -> dict[str, list[tuple[str, str]]]:
    by_kind: dict[str, list[tuple[str, str]]] = {}
    for each in clips.rejections:
        reason = _FOLDERS.sub("", each["reason"])
        by_kind.setdefault(each["kind"], []).append((each["id"], reason))
    return {kind: listed[:REJECTIONS_LISTED] for kind, listed in by_kind.items()}


def _base64(content: bytes | np.ndarray) -> str:
    return base64.b64encode(bytes(content)).decode()
