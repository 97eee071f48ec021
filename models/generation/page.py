"""A page that shows each video beside its reference, its context and its target."""

import base64
import hashlib
import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from clipset.store.storage.files import writing_whole
from clipset.support.names import storable
from clipset.support.terminal import counted
from models.generation.folder import VideoFolder


def write_page(folder: VideoFolder, captions: Mapping[str, str], model: str) -> None:
    """`captions` has an entry for each video. The page's links are relative to the folder."""
    script = _asset("page.js")
    page = Template(_asset("page.html")).substitute(
        title=escape(f"{counted(len(captions), 'video')} from {storable(model)}"),
        rows="\n".join(_row(folder, name, caption) for name, caption in captions.items()),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with writing_whole(folder.page) as partial:
        partial.write_text(page, encoding="utf-8")


def _row(folder: VideoFolder, name: str, caption: str) -> str:
    def link(path: Path) -> str:
        return quote(path.relative_to(folder.root).as_posix())

    def images(paths: list[Path]) -> str:
        return "".join(f'<img src="{link(path)}" alt="" loading="lazy">' for path in paths)

    def video(path: Path) -> str:
        tag = f'<video data-src="{link(path)}" muted playsinline controls></video>'
        return tag if path.exists() else ""

    views = folder.views(name)
    cells = {
        "Reference": images(views[:1]),
        "Context": images(views[1:]),
        "Result": video(folder.video("generated", name)),
        "Target": video(folder.video("targets", name)),
    }
    figures = "".join(
        f"<figure><div>{cell}</div><figcaption>{label}</figcaption></figure>"
        for label, cell in cells.items()
        if cell
    )
    is_exposed = json.loads(folder.record(name).read_bytes())["exposed"]
    mark = "<mark>The model may have trained on this footage.</mark>" if is_exposed else ""
    text = f"<h2>{escape(name)}</h2><p>{escape(storable(caption))} {mark}</p>"
    return f"<section>{text}{figures}</section>"


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
