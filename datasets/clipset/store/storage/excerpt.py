"""A stretch of a file as memory, of which only the parts that are used are read."""

import mmap
from collections.abc import Iterable

from clipset.store.storage import Location, ObjectPath

# Fetching a gap this small costs less than another request.
_GAP_BYTES = 128 << 10
# Below this, fetching all takes less time than asking where some parts lie.
_WHOLE_BYTES = 2 << 20


class Excerpt:
    """A local file is mapped. Of an object, `view` shows zeros until `fetch` fills them in."""

    def __init__(self, path: Location, offset: int, size: int) -> None:
        self._path, self._offset = path, offset
        if isinstance(path, ObjectPath):
            self.view = memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
            return
        skipped = offset % mmap.ALLOCATIONGRANULARITY
        with path.open("rb") as file:
            start = offset - skipped
            mapped = mmap.mmap(file.fileno(), skipped + size, prot=mmap.PROT_READ, offset=start)
        self.view = memoryview(mapped)[skipped:]

    def is_best_read_whole(self, share: float) -> bool:
        """Whether that is quicker than finding and fetching this share of it."""
        return isinstance(self._path, ObjectPath) and (share >= 1 or len(self.view) < _WHOLE_BYTES)

    def fetch(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Make `view` true from each start to its end, in one round trip."""
        if not isinstance(self._path, ObjectPath):
            return
        joined = _joined((max(start, 0), min(end, len(self.view))) for start, end in ranges)
        pieces = self._path.read_ranges([(self._offset + a, self._offset + b) for a, b in joined])
        for (start, end), piece in zip(joined, pieces, strict=True):
            if len(piece) != end - start:
                raise ValueError("the file ends early")
            self.view[start:end] = piece


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start - joined[-1][1] <= _GAP_BYTES:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined
