"""Bringing stored clips into line with the inputs, once it is known which footage lies where."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import product

import numpy as np

from annotate.planning.fingerprints import location, pixels_of
from annotate.planning.holdings import Holdings, Row
from annotate.planning.ledger import Ledger
from clipset.errors import InputError, MissingVideoError
from clipset.formats.reading import Source
from clipset.store.mending import distinct_id
from clipset.store.rewriting import Labels
from clipset.store.storage import Location
from clipset.store.stretches import is_covered
from clipset.support.names import is_held_out_split


def new_labels(holdings: Holdings, sources: list[Source], ledger: Ledger) -> dict[int, Labels]:
    """By position, for the rows whose footage now lies under another name or in another split."""
    holders: dict[Row, list[Source]] = defaultdict(list)
    for source in sources:
        for row in _rows_of(source, holdings, ledger.digests.get(source.id)):
            holders[row].append(source)
    changes = {
        row.position: _labels(row, copies, holdings, ledger) for row, copies in holders.items()
    }
    return {position: labels for position, labels in changes.items() if labels}


def covered_rows(holdings: Holdings) -> list[Row]:
    """Clips without poses whose footage is there again, in clips with them."""
    covered = []
    for pixels, rows in holdings.by_pixels.items():
        bare = [row for row in rows if row.digest == pixels]
        if 0 < len(bare) < len(rows):
            posed = [holdings.clip(row) for row in rows if row.digest != pixels]
            covered += [row for row in bare if is_covered(holdings.clip(row), posed)]
    return covered


def displaced_rows(
    holdings: Holdings, sources: list[Source], digests: Mapping[str, str]
) -> list[Row]:
    """Clips of footage that no input holds any more, from files whose new footage is stored."""
    present = set(map(pixels_of, digests.values()))
    return [
        row
        for source in sources
        if holdings.by_digest[digests.get(source.id, "")]
        for row in holdings.by_input[source.id]
        if row.pixels not in present and lay_at(row, source)
    ]


def lay_at(row: Row, source: Source) -> bool:
    """Whether the row came from this very file, and not from a namesake in another INPUT."""
    paths = (source.path, source.media.path if source.media else source.path)
    return row.origin.location in map(location, paths)


def is_seen_from_below(row: Row, source: Source) -> bool:
    """Whether its file has not moved, and INPUT is the same folder as then or one below."""
    return f"/{row.source}".endswith(f"/{source.media_name}") and lay_at(row, source)


def freed_ids(holdings: Holdings, digests: Mapping[str, str]) -> dict[int, Labels]:
    """By position, their files' own ids for the clips that got others while those were taken."""
    changes: dict[int, Labels] = {}
    for input_id, digest in digests.items():
        rows, name = holdings.by_digest[digest], distinct_id(input_id, digest)
        ids = {r.position: input_id + r.id[len(name) :] for r in rows if r.id.startswith(name)}
        if not any(clip_id in holdings.clips for clip_id in ids.values()):
            changes |= {position: {"id": clip_id} for position, clip_id in ids.items()}
    return changes


def _rows_of(source: Source, holdings: Holdings, digest: str | None) -> list[Row]:
    if isinstance(source.fault, MissingVideoError):
        moved = (row for row in holdings.by_input[source.id] if row.split != source.split_name)
        return [row for row in moved if _has_poses_of(source, row, holdings)]
    if digest is None:
        return []
    pixels = pixels_of(digest)
    rows = holdings.by_pixels[pixels]
    if not source.has_poses:
        return rows
    # Each pose file of a long video speaks for its own clip alone.
    return [r for r in rows if r.digest in (digest, pixels) or r.origin.input_id == source.id]


def _has_poses_of(source: Source, row: Row, holdings: Holdings) -> bool:
    with suppress(InputError, OSError):
        reference, stored = source.reference(), holdings.clip(row).reference_camera_from_world
        if reference is not None and stored is not None and len(reference) == len(stored):
            return np.allclose(reference.camera_from_world, stored)
    return False


def _labels(row: Row, copies: list[Source], holdings: Holdings, ledger: Ledger) -> Labels:
    def gave_it(source: Source) -> bool:
        if ledger.digests.get(source.id) != row.digest:
            return False
        return source.has_poses or not holdings.has_poses(row)

    def rank(source: Source) -> tuple[bool, ...]:
        is_current = source.id == row.origin.input_id
        return is_held_out_split(source.split_name), gave_it(source), is_current

    source = max(copies, key=rank) if len(copies) > 1 else copies[0]
    name, split = source.media_name if source.media else row.source, source.split_name
    if (name, split) == (row.source, row.split) and source.id == row.origin.input_id:
        return {}
    origin = row.origin
    if source.media and not gave_it(source):  # It has the row's video, but not its pose file.
        split = split or row.split
    elif source.media and is_seen_from_below(row, source):
        name, split = row.source, split or row.split
    elif source.media:
        origin = replace(
            origin,
            input_id=source.id,
            location=location(source.path),
            stamp=ledger.stamps[source.id],
        )
    if (
        is_held_out_split(row.split)
        and not is_held_out_split(split)
        and (row.digest in holdings.held_out_by_merge or _has_a_copy_there(row, source))
    ):
        return {}
    if origin != row.origin and ledger.stamps.get(row.origin.input_id) == row.origin.stamp:
        ledger.note_footage(row.origin)  # A copy, of which the row will no longer tell.
    old = {"source": row.source, "split": row.split, "origin": asdict(row.origin)}
    new = {"source": name, "split": split, "origin": asdict(origin)}
    return {column: value for column, value in new.items() if value != old[column]}


def _has_a_copy_there(row: Row, source: Source) -> bool:
    """Whether the footage is still in the test folder that an earlier run was given."""
    if source.media is None:
        return False
    for folder, below in product(_folders_up_from(source.top), ("", row.split or "")):
        path = folder / below / row.source
        is_in_split = row.split in [part.lower() for part in path.parts[len(folder.parts) - 1 :]]
        with suppress(OSError):
            if is_in_split and path.stat().st_size == source.media.path.stat().st_size:
                return True
    return False


def _folders_up_from(folder: Location) -> Iterator[Location]:
    yield folder
    if folder.parent != folder:
        yield from _folders_up_from(folder.parent)
