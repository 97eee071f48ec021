"""The dataset card, which also tells the Hub and `datasets` where the parts lie."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

import numpy as np

from clipset.curation.columns import score_columns
from clipset.publishing.makers import Maker
from clipset.store.collection import ClipSet
from clipset.store.held_out import is_held_out
from clipset.store.layers import FOLDER
from clipset.support.terminal import printable

_FRAMES = "frames = clip.frames()  # (T, H, W, 3) uint8 RGB"
_FOOTAGE = (
    "footage = clip.source_url, clip.source, clip.source_frames  # Where its frames came from"
)
_NO_PIXELS = """
**The frames are not included**$which. `source_url` or `source` names a clip's footage, and
`source_frames` and `timestamps_us` give its frames there.
"""
_UNDISTORTED = """\
The cameras and depth of a clip with the flag `undistorted` describe its frames after the lens's
distortion was removed, and so do not fit that footage exactly.
"""


def make_card(clips: ClipSet, subset: str, makers: Counter[Maker], license: str) -> str:
    """`clips` are the published ones, and `subset` is the name under which they lie in parts."""
    is_test, counts = is_held_out(clips), _counts(clips)
    parts = {
        name: rows for name, rows in {"train": ~is_test, "test": is_test}.items() if rows.any()
    }
    tables = _side_tables(clips)
    if (with_frames := counts["Frames"]) == len(clips):
        pixels = ""
    else:
        pixels = Template(_NO_PIXELS).substitute(which=" for some clips" * bool(with_frames))
    if pixels and any("undistorted" in clip.flags for clip in clips):
        pixels += _UNDISTORTED
    license = "-".join(license.lower().split())  # The Hub refuses "CC-BY-4.0" and "Apache 2.0".
    template = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    return template.substitute(
        front_matter=_front_matter(list(parts), tables, license),
        pixels=pixels,
        parts=_parts_table(clips, parts),
        counts=_table(("What a clip may have", "Clips that have it"), counts.items()),
        subset=f"{subset}/{next(iter(parts))}",
        last_line=_FOOTAGE if pixels else _FRAMES,
        files=_files_table(clips, tables),
        makers=_table(
            ("What", "Made by", "Licence of the weights", "Clips"),
            [(*maker, count) for maker, count in sorted(makers.items())],
        ),
        license="not stated" if license == "unknown" else f"`{_cell(license)}`",
    )


def _side_tables(clips: ClipSet) -> dict[str, tuple[str, list[str]]]:
    """By its name for `datasets`, each one's files and columns."""
    tables = {
        f"layer_{name}": (f"{FOLDER}/{name}/values/*.parquet", clips.layer(name).column_names)
        for name in clips.layers
    }
    tables["columns"] = "/".join(clips.dataset.columns.parts[-2:]), clips.columns.column_names
    return {name: table for name, table in tables.items() if table[1]}


def _front_matter(parts: list[str], tables: dict[str, tuple[str, list[str]]], license: str) -> str:
    lines = [f"license: {json.dumps(license)}", "tags: [video, camera-pose, depth, c2v]"]
    lines += ["configs:", "- config_name: default", "  default: true", "  data_files:"]
    lines += [f"  - {{split: {part}, path: shards/{part}-*.parquet}}" for part in parts]
    for name, (path, _) in tables.items():
        lines += [f"- config_name: {name}", "  data_files:", f"  - {{split: clips, path: {path}}}"]
    return "\n".join(lines)


def _parts_table(clips: ClipSet, parts: dict[str, np.ndarray]) -> str:
    frames, sizes = (clips.table[name].to_numpy() for name in ("frame_count", "bytes"))
    seconds = score_columns(clips).get("seconds", np.zeros(len(clips)))
    rows = [
        (
            name,
            int(rows.sum()),
            int(frames[rows].sum()),
            f"{np.nansum(seconds[rows]) / 60:,.1f}",
            f"{sizes[rows].sum() / 1e6:,.1f}",
        )
        for name, rows in parts.items()
    ]
    return _table(("Part", "Clips", "Frames", "Minutes", "MB"), rows)


def _counts(clips: ClipSet) -> Counter[str]:
    counts = Counter[str]()
    for clip in clips:
        has = {
            "Frames": clip.has_pixels,
            "Depth": clip.has_depth,
            "Masks": clip.has_masks,
            "A caption": bool(clip.caption),
            "Cameras that were estimated, and not given": clip.depth_cameras == "estimated",
            "The scale of reference cameras": clip.scale_source == "reference",
            "A scale in metres": clip.metres_per_unit is not None,
        }
        counts.update({name: int(is_so) for name, is_so in has.items()})
    return counts


def _files_table(clips: ClipSet, tables: dict[str, tuple[str, list[str]]]) -> str:
    rows = [("`shards/`", "The clips, one a row", "`default`")]
    for name, (path, columns) in tables.items():
        rows.append((f"`{path}`", f"By `id`: {', '.join(columns)}", f"`{name}`"))
    for name in clips.layers:
        if (clips.dataset.root / FOLDER / name / "arrays").is_dir():
            held = f'By `id`: the arrays of `clip.layer("{name}")`'
            rows.append((f"`{FOLDER}/{name}/arrays/`", held, ""))
    rows.append(("`meta/`", "The index and the parts, for `clipset`", ""))
    return _table(("Files", "Content", "Name for `load_dataset`"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return printable(str(value)).replace("|", "\\|").replace("<", "&lt;")
