"""Finding clips that show the same footage, from their signatures alone."""

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int, UInt64
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clipset.curation.frames import BLANK_HASH
from clipset.schema import SIGNATURE_HASHES

Rows = Int[np.ndarray, "row"]
Pairs = Int[np.ndarray, "pair 2"]

# Of 64. Recoding changes about two, and unrelated frames differ in about half.
MAX_DIFFERING_BITS = 10
MIN_SHARED = 0.5
_ROTATIONS = range(0, 64, 8)
_PAIRS_AT_ONCE = 512


class Footage:
    """Two clips are near-duplicates when half of the shorter one's frames are in both."""

    def __init__(self, table: pa.Table) -> None:
        signatures = b"".join(table["signature"].to_pylist())
        self._hashes = np.frombuffer(signatures, "<u8").reshape(len(table), SIGNATURE_HASHES)
        self._lengths = table["frame_count"].to_numpy()
        candidates = _similar_pairs(self._hashes)
        self.links: Pairs = candidates[self._are_duplicates(candidates)]
        """Enough pairs of near-duplicates to connect each group, which is not all of them."""

    def redundant(self, preferred: Rows) -> dict[int, int]:
        """Each of these rows that repeats an earlier one of them, with the row that it repeats."""
        groups = connect(self.links, len(self._hashes))
        members: dict[int, list[int]] = {}
        for row in preferred[np.bincount(groups)[groups[preferred]] > 1].tolist():
            members.setdefault(groups[row], []).append(row)
        originals: dict[int, int] = {}
        for rows in map(np.array, members.values()):
            # In a chain of overlapping clips the two ends share nothing, and both stay.
            while len(rows) > 1:
                kept, rows = rows[0], rows[1:]
                repeats = self._are_duplicates(np.column_stack([np.full_like(rows, kept), rows]))
                originals |= dict.fromkeys(rows[repeats].tolist(), int(kept))
                rows = rows[~repeats]
        return originals

    def _are_duplicates(self, pairs: Pairs) -> Bool[np.ndarray, "pair"]:
        verdicts = np.zeros(len(pairs), bool)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            first, second = pairs[start : start + _PAIRS_AT_ONCE].T
            alike = _are_alike(self._hashes[first, :, None], self._hashes[second, None, :])
            lengths = self._lengths[[first, second]]
            # Counted on both sides: one frame of a walk must not match all of a still.
            shares = np.array([alike.any(axis=axis).mean(axis=1) for axis in (2, 1)])
            shared = (shares * lengths).min(axis=0)
            verdicts[start : start + len(first)] = shared >= MIN_SHARED * lengths.min(axis=0)
        return verdicts


def connect(pairs: Pairs, count: int) -> Rows:
    """For each of `count` nodes, the number of its connected component."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _are_alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    is_near = np.bitwise_count(first ^ second) <= MAX_DIFFERING_BITS
    return is_near & (first != BLANK_HASH) & (second != BLANK_HASH)


def _similar_pairs(hashes: UInt64[np.ndarray, "clip hash"]) -> Pairs:
    """Clips with a frame in common, without comparing all with all (Charikar, 2002).

    Hashes that differ in a few bits become neighbours when sorted by bits in which they agree.
    """
    flat = hashes.ravel()
    # With its position in a key's lowest bits, a plain sort does for a much slower argsort.
    positions = np.arange(len(flat), dtype=np.uint64)
    low = np.uint64(2 ** len(flat).bit_length() - 1)
    found = []
    for shift in _ROTATIONS:
        rotated = flat << shift | flat >> (64 - shift) % 64
        order = (np.sort(rotated & ~low | positions) & low).astype(np.int64)
        ordered, clips = flat[order], order // SIGNATURE_HASHES
        at = np.flatnonzero(_are_alike(ordered[:-1], ordered[1:]) & (clips[:-1] != clips[1:]))
        found.append(clips[at] * len(hashes) + clips[at + 1])
    return np.column_stack(np.divmod(np.unique(np.concatenate(found)), max(1, len(hashes))))
