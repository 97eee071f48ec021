"""Finished rows on their way into shards.

The driver writes them itself: so no writer outlives its lock, and the open shard can be closed
without a call to Ray, whose workers may be busy or gone.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Self

import pyarrow as pa

from annotate.rows import PackedRow
from clipset.store.folder import DatasetFolder
from clipset.store.layer_entries import LayerEntries
from clipset.store.layer_key import LayerKey, layer_keys
from clipset.store.layer_writer import LayerWriter, entry_of
from clipset.store.own_layers import MASKS
from clipset.store.rewriting import Labels, relabelled
from clipset.store.schema import BLOBS, SCHEMA
from clipset.store.shards import ShardWriter

_POLL_S = 1.0


class Saver:
    """Closes shards as they age, and the last one however its block ends. For any thread."""

    def __init__(self, dataset: DatasetFolder) -> None:
        self._new, self._replacing = (
            ShardWriter(dataset, folder=folder, before_closing=self._save_layers)
            for folder in (dataset.shards, dataset.pending)
        )
        self._masks, self._earlier_entries = LayerWriter(dataset, MASKS, ""), LayerEntries(dataset)
        self._unsaved: list[LayerKey] = []
        self._turn, self._is_over = threading.Lock(), threading.Event()
        self._clock = threading.Thread(target=self._roll_by_age, daemon=True)
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        self._clock.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._is_over.set()
        self.flush()

    def save(self, packed: PackedRow, labels: Labels, is_replacement: bool) -> dict[str, int]:
        """Add a row, and return its bytes by column. A replacement waits for `upkeep.tidy`."""
        row = pa.Table.from_batches([pa.ipc.read_record_batch(packed.content, SCHEMA)])
        row = relabelled(row, labels)
        (key,) = layer_keys(row)
        with self._writing():
            self._unsaved.append(key)
            if packed.masks:
                self._masks.add(entry_of(key, row["frame_count"][0].as_py(), packed.masks, {}))
            (self._replacing if is_replacement else self._new).add(row)
        sizes = {name: row[name].nbytes for name in BLOBS}
        return sizes | {"cameras": row.nbytes - sum(sizes.values())}

    def flush(self) -> None:
        """Close the open shards."""
        with self._writing():
            self._new.roll()
            self._replacing.roll()

    def _save_layers(self) -> None:
        """Before their shard, so that a killed run leaves no row without its masks.

        Entries that a killed run left for these rows would pass for theirs, and go.
        """
        self._earlier_entries.erase_namesakes(self._unsaved)
        self._unsaved.clear()
        self._masks.flush()

    def _roll_by_age(self) -> None:
        while not self._failure and not self._is_over.wait(_POLL_S):
            # The next row or flush raises it.
            with suppress(Exception), self._writing():
                self._new.roll_if_due()
                self._replacing.roll_if_due()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After one failure all else fails too, so that a run never passes over a lost shard."""
        with self._turn:
            if self._failure:
                raise self._failure
            try:
                yield
            except Exception as error:
                self._failure = error
                raise
