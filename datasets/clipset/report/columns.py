"""The columns that a condition of `c2v curate` sees, in the form in which the page filters them."""

import base64
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.columns import attached_columns, flat_table
from clipset.curation.glossary import FLAGS, SCORES, BadEnd, bad_end
from clipset.report.overview import Distribution
from clipset.store.collection import ClipSet
from clipset.store.own_layers import SOURCES
from clipset.support.privacy import is_private

# That is 150 columns of numbers for 80,000 clips. Browsers refuse a text of 512 MB.
MOST_USER_BYTES = 100_000_000
_TEXTS = ("caption", "id", "source")
_TITLES = {"motion": "Motion", "directions": "Direction", "flags": "Flags"}
_TITLES |= {"split": "Input folder", "scale_source": "Scale"}
_LEFT_OUT = ("source_url", "bytes", "depth_cameras")
_MOST_LABELS, _LONGEST_LABEL = 30, 40
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    values: pa.Array
    origin: str
    """Empty for c2v's own."""

    @property
    def is_number(self) -> bool:
        return pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type)

    @property
    def numbers(self) -> np.ndarray:
        """NaN where a clip has none."""
        return self.values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    @property
    def bad_end(self) -> BadEnd:
        return None if self.origin else bad_end(self.name)


def read_columns(clips: ClipSet) -> list[Column]:
    """Those in which any clip has a value, and always the id."""
    return [c for c in _each_column(clips) if c.values.null_count < len(clips) or c.name == "id"]


def for_page(columns: list[Column]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each column's entry in the page, and the names of the user's columns that get none."""
    entries, left_out, room = [], [], MOST_USER_BYTES
    for column in columns:
        size = column.values.nbytes if column.origin else 0
        is_fit = size <= room and not (column.origin and is_private(column.values))
        if is_fit and (entry := _entry(column)):
            entries.append(entry)
            room -= size
        elif column.origin:
            left_out.append(column.name)
    return entries, left_out


def _entry(column: Column) -> dict[str, Any] | None:
    """None for a column that the page cannot filter, such as one of lists of numbers."""
    kind, values = column.values.type, column.values
    if column.is_number:
        content = _numbers(column)
    elif pa.types.is_list(kind):
        content = _labels(column) if pa.types.is_string(kind.value_type) else None
    elif pa.types.is_boolean(kind) or (pa.types.is_string(kind) and _names_few_things(column)):
        content = _labels(column)
    elif pa.types.is_string(kind):
        content = _texts(column.sql, values.to_pylist())
    elif pa.types.is_temporal(kind):
        texts = duckdb.connect().from_arrow(pa.table({"time": values})).project("time::VARCHAR")
        content = _texts(f"{column.sql}::VARCHAR", [text for (text,) in texts.fetchall()])
    else:
        content = None
    return content and {"name": column.name, "sql": column.sql, "origin": column.origin} | content


def _each_column(clips: ClipSet) -> Iterator[Column]:
    table, attached = flat_table(clips), attached_columns(clips)
    in_scores = {layer for layers in SOURCES.values() for layer in layers}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        values = chunks.combine_chunks()
        if pa.types.is_struct(values.type):
            for field, each in zip(values.type, values.flatten(), strict=True):
                if not (name in in_scores and field.name in SOURCES):
                    sql = f"{_identifier(name)}.{_identifier(field.name)}"
                    yield Column(f"{name}.{field.name}", sql, each, "Layers")
        elif name in attached:
            yield Column(name, _identifier(name), values, "Attached")
        elif name not in _LEFT_OUT and values.type != pa.bool_():  # Those repeat the lists.
            yield Column(name, _identifier(name), values, "")


def _numbers(column: Column) -> dict[str, Any] | None:
    numbers = column.numbers
    if not len(known := numbers[np.isfinite(numbers)]):
        return None
    # The page compares doubles, and SQL would compare the longest integers more finely.
    is_long = pa.types.is_integer(column.values.type) and np.abs(known).max() >= 2**53
    topic = column.origin or next((t for t in SCORES if column.name in SCORES[t]), "Other scores")
    score, spread = SCORES.get(topic, {}).get(column.name), Distribution.of(known)
    return {
        "kind": "number",
        "sql": f"{column.sql}::DOUBLE" if is_long else column.sql,
        "topic": topic,
        "meaning": score.meaning if score else "",
        "badEnd": column.bad_end,
        "median": spread.percentiles[2],
        "edges": spread.edges,
        "counts": spread.counts,
        "values": _packed(numbers),
    }


def _labels(column: Column) -> dict[str, Any]:
    """Each clip has the number of its set of labels. The set of an unknown value is null."""
    is_list, sets = pa.types.is_list(column.values.type), dict[Any, int]()
    cells = (
        cell if cell is None else tuple(cell) if is_list else (cell,)
        for cell in column.values.to_pylist()
    )
    codes = [sets.setdefault(cell, len(sets)) for cell in cells]
    return {
        "kind": "list" if is_list else "choice",
        "title": _TITLES.get(column.name, column.name),
        "meanings": list(FLAGS.items()) if column.name == "flags" else [],
        "sets": list(sets),
        "values": _packed(np.array(codes, float)),
    }


def _texts(sql: str, texts: list[str | None]) -> dict[str, Any]:
    # An accent may be stored apart from its letter, and is typed as one with it.
    is_composed = unicodedata.is_normalized("NFC", "\n".join(filter(None, texts)))
    return {"kind": "text", "sql": sql if is_composed else f"nfc_normalize({sql})", "values": texts}


def _names_few_things(column: Column) -> bool:
    if column.name in _TEXTS:
        return False
    distinct = pc.unique(column.values.drop_null())
    return len(distinct) <= _MOST_LABELS and max(map(len, distinct.to_pylist())) <= _LONGEST_LABEL


def _packed(numbers: np.ndarray) -> dict[str, str]:
    """In the smallest type that loses nothing, since the page must compare as SQL does."""
    for name, kind in {"Uint8": "u1", "Uint16": "<u2", "Float32": "<f4", "Float64": "<f8"}.items():
        with np.errstate(all="ignore"):
            packed = numbers.astype(kind)
        if np.array_equal(packed, numbers, equal_nan=True):
            return {"type": f"{name}Array", "base64": base64.b64encode(packed.tobytes()).decode()}
    raise AssertionError("doubles hold every double")


def _identifier(name: str) -> str:
    is_plain = _PLAIN_NAME.fullmatch(name) and name not in _keywords()
    return name if is_plain else '"{}"'.format(name.replace('"', '""'))


@cache
def _keywords() -> set[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
    with duckdb.connect() as database:
        return {word for (word,) in database.execute(query).fetchall()}
