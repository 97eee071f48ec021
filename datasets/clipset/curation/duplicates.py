"""Finding clips that show the same footage, from their signatures alone."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int, UInt64
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clipset.curation.crops import are_crops
from clipset.curation.hashing import MIRRORED_BITS, are_alike, mirrored
from clipset.curation.signatures import read_signatures

Rows = Int[np.ndarray, "row"]
Pairs = Int[np.ndarray, "pair 2"]

MIN_SHARED = 0.5
# By whole bytes, so that mirroring still changes the same bits.
_ROTATIONS = range(0, 64, 8)
_PAIRS_AT_ONCE = 512


class NearDuplicates:
    """Two clips are near-duplicates when half of the shorter one's frames are in both.

    Either may be mirrored, or cropped if both signatures have landmarks: see `with_landmarks`.
    """

    def __init__(self, table: pa.Table, videos: Sequence[str] | None = None) -> None:
        """Clips cut from one of `videos` are never crops, as a slow dolly would suggest."""
        self._videos = np.arange(len(table)) if videos is None else np.array(videos)
        signatures = read_signatures(table["signature"])
        self._hashes = np.ascontiguousarray(signatures["hashes"])
        self._landmarks = signatures["landmarks"]
        self._lengths = table["frame_count"].to_numpy()
        candidates = self._candidates()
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

    def _candidates(self) -> Pairs:
        found = [_similar_pairs(self._hashes, rotation) for rotation in _ROTATIONS]
        # A frame's landmarks are compared only with those at the same point of the other clip.
        for hashes, rotation in zip(self._landmarks["hash"].swapaxes(0, 1), cycle(_ROTATIONS)):
            found.append(_similar_pairs(hashes, rotation))
        count = max(1, len(self._hashes))
        return np.column_stack(np.divmod(np.unique(np.sort(np.vstack(found)) @ [count, 1]), count))

    def _are_duplicates(self, pairs: Pairs) -> Bool[np.ndarray, "pair"]:
        verdicts = np.zeros(len(pairs), bool)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            verdicts[part] = self._share_frames(pairs[part])
            may_be_crop = ~verdicts[part] & np.not_equal(*self._videos[pairs[part].T])
            if len(others := start + np.flatnonzero(may_be_crop)):
                first, second = self._landmarks[pairs[others].T]
                verdicts[others] = are_crops(first, second, MIN_SHARED)
        return verdicts

    def _share_frames(self, pairs: Pairs) -> Bool[np.ndarray, "pair"]:
        (first, second), lengths = self._hashes[pairs.T], self._lengths[pairs.T]
        verdicts = np.zeros(len(pairs), bool)
        for other in (second, mirrored(second)):
            alike = are_alike(first[:, :, None], other[:, None, :])
            # Counted on both sides: one frame of a walk must not match all of a still.
            shares = np.array([alike.any(axis=axis).mean(axis=1) for axis in (2, 1)])
            verdicts |= (shares * lengths).min(axis=0) >= MIN_SHARED * lengths.min(axis=0)
        return verdicts


def connect(pairs: Pairs, count: int) -> Rows:
    """For each of `count` nodes, the number of its connected component."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _similar_pairs(hashes: UInt64[np.ndarray, "clip hash"], rotation: int) -> Pairs:
    """Some of the clips with a hash in common, without comparing all with all (Charikar, 2002).

    Hashes that differ in a few bits become neighbours when sorted by bits in which they agree.
    """
    flat = hashes.ravel()
    keys = flat << rotation | flat >> (64 - rotation) % 64
    # Mirroring changes the highest bit, so an image and its mirror image get the same key.
    keys ^= (keys >> 63) * MIRRORED_BITS
    # With its position in a key's lowest bits, a plain sort does for a much slower argsort.
    low = np.uint64(2 ** len(keys).bit_length() - 1)
    order = (np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64)) & low).view(np.int64)
    ordered = keys[order]
    at = np.flatnonzero(are_alike(ordered[:-1], ordered[1:]))
    pairs = np.column_stack([order[at], order[at + 1]]) // hashes.shape[1]
    return pairs[pairs[:, 0] != pairs[:, 1]]
