"""Keep and drop marks, which are saved at once in the attached column `mark`."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal, get_args

import pyarrow as pa

from clipset.curation.columns import MARK
from clipset.editing.columns import set_columns
from clipset.errors import InputError
from clipset.store.attached import AttachedColumns
from clipset.store.collection import ClipSet

Mark = Literal["keep", "drop"]


class Marks:
    """Shared by all tabs. One thread reads and writes, so marks are saved in the order given."""

    def __init__(self, clips: ClipSet) -> None:
        self._clips, self._thread = clips, ThreadPoolExecutor(1)
        self._reading: Future | None = None
        self.saved: dict[str, Mark] = {}
        """By id, as they were last read from the dataset."""
        self.listeners: set[Callable[[], None]] = set()
        """Each is called when `saved` has changed."""

    def save(self, clip_id: str, mark: Mark | None, done: Callable[[str | None], None]) -> None:
        """`done` gets None once the mark is on the disk, and else the reason why it is not."""

        def write() -> None:
            try:
                self._read()  # Refuses a column that is not ours.
                set_columns(self._clips, {"id": [clip_id], MARK: pa.array([mark], pa.string())})
            except Exception as error:  # Whatever the cause, the user must hear of it.
                return done(str(error))
            others = {key: each for key, each in self.saved.items() if key != clip_id}
            self._publish(others | {clip_id: mark} if mark else others)
            return done(None)

        self._thread.submit(write)

    def refresh(self) -> None:
        """Pick up the marks of other viewers. A fault is reported when a mark is to be saved."""
        if self._reading is None or self._reading.done():  # Else quick steps would delay a mark.
            self._reading = self._thread.submit(self._read)

    def close(self) -> None:
        self._thread.shutdown()

    def _read(self) -> None:
        table = AttachedColumns(self._clips.dataset).table
        marks = {}
        for name in (name for name in table.column_names if name.lower() == MARK):
            marked = table.filter(table[name].is_valid())
            marks = dict(zip(marked["id"].to_pylist(), marked[name].to_pylist(), strict=True))
        if any(each not in get_args(Mark) for each in marks.values()):
            raise InputError(f"the attached column {MARK} holds other values than keep and drop")
        self._publish(marks)

    def _publish(self, marks: dict[str, Mark]) -> None:
        if marks != self.saved:
            self.saved = marks
            for listener in list(self.listeners):
                listener()
