"""Which rows a merge leaves out, and what the rows that hold their footage take over."""

from collections.abc import Callable, Hashable, Iterable
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from clipset.curation.hashing import MAX_DIFFERING_BITS
from clipset.curation.signatures import sampled_hashes
from clipset.editing.pool import Pool
from clipset.store.clip import Clip
from clipset.store.folder import DatasetFolder
from clipset.store.mending import caption_labels
from clipset.store.removals import Removals
from clipset.store.schema import BLOBS, NO_PIXELS, SIGNATURE_HASHES
from clipset.store.shards import ShardError
from clipset.store.storage.fetching import read_ahead
from clipset.store.stretches import is_covered, overlap, shared_part, span_of, video_digest
from clipset.support.names import is_held_out_split, listed_id


def choose_rows(sources: list[DatasetFolder]) -> tuple[Pool, list[int], list[int]]:
    """With the removed rows and the repeats. A damaged row must not displace a sound copy."""
    damaged: set[int] = set()
    while True:
        pool = Pool(sources, damaged)
        removed, repeats = _leave_out_removed(pool), _leave_out_repeats(pool)
        if (found := _damaged_heirs(pool, repeats)) <= damaged:
            return pool, removed, repeats
        damaged |= found


def _leave_out_removed(pool: Pool) -> list[int]:
    """The rows whose footage was removed from another of the datasets."""
    found, sources = set(), pool.table["source"].to_pylist() if any(pool.removals) else []
    for part, records in enumerate(pool.removals):
        removals = Removals(records)
        for row in (row for row in pool.kept() if pool.parts[row] != part) if records else ():
            certain = removals.of_video(pool.digests[row], pool.input_ids[row])
            if listed_id(sources[row]) in removals.by_source or certain:
                span, has_poses = span_of(clip := pool.clip(row)), _has_poses(clip)
                hashes = dict(sampled_hashes(clip.source_frames, pool.table["signature"][row]))
                suspects = removals.suspects(sources[row], [span])
                certain += [each for each in suspects if each.looks_like(hashes)]
                if any(each.is_shown_by(span, has_poses) for each in certain) or (
                    has_poses and any(e.frames == span for e in removals.namesakes(sources[row]))
                ):
                    found.add(row)
    pool.heirs |= {row: [] for row in found}
    if tested := set(filter(pool.is_held_out, found)):  # Other clips may hold some of their frames.
        for rows in _groups([*tested, *pool.kept()], lambda row: video_digest(pool.digests[row])):
            if rows[0] in tested:
                _spread_held_out(pool, {row: pool.clip(row) for row in rows})
    return sorted(found)


def _leave_out_repeats(pool: Pool) -> list[int]:
    """The rows whose footage an earlier row holds, or a row with poses."""
    before, digests = set(pool.heirs), pool.digests
    signatures, lengths = (pool.table[name].to_pylist() for name in ("signature", "frame_count"))
    # The pieces of one input share its digest, also where gaps in its poses have split it.
    is_whole = [count == 1 for count in pool.clip_counts]

    def identity(row: int) -> Hashable:
        return digests[row], lengths[row], None if "-" in digests[row] else signatures[row]

    for first, *others in _groups((row for row in pool.kept() if is_whole[row]), identity):
        pool.heirs |= {row: [first] for row in others}
    _hand_down(pool, pool.heirs.keys() - before)
    for rows in _groups(pool.kept(), lambda row: video_digest(digests[row])):
        # Reading their frame numbers costs a request a clip, and one dataset mostly has no need.
        inputs, looks = {digests[row] for row in rows}, {signatures[row] for row in rows}
        has_pieces = any("-" not in digest for digest in inputs)
        may_repeat = has_pieces and (len(inputs) > 1 or len(looks) < len(rows))
        if may_repeat or len({pool.parts[row] for row in rows}) > 1:
            _compare_frames(pool, rows)
    whole = (row for row in pool.kept() if is_whole[row])
    for rows in _groups(whole, lambda row: (pool.input_ids[row], lengths[row])):
        _compare_poses(pool, rows, signatures)
    repeats = sorted(pool.heirs.keys() - before)
    _hand_down(pool, repeats)
    return repeats


def _damaged_heirs(pool: Pool, repeats: Iterable[int]) -> set[int]:
    """The kept rows that cannot be read whole, of those for which a copy is left out."""

    def is_damaged(row: int) -> bool:
        clip = pool.clip(row)
        try:
            span_of(clip)
            for name in (name for name in BLOBS if name != "video" or NO_PIXELS not in clip.flags):
                clip.blob(name)
        except ShardError:
            return True
        return False

    heirs = sorted({heir for row in repeats for heir in pool.successors(row)})
    return set(compress(heirs, read_ahead(is_damaged, heirs, pool.datasets[0].root)))


def _groups(rows: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """Those of more than one row."""
    firsts: dict[Hashable, int] = {}
    groups: dict[int, list[int]] = {}
    for row in rows:
        if (first := firsts.setdefault(key(row), row)) != row:
            groups.setdefault(first, [first]).append(row)
    return list(groups.values())


def _compare_frames(pool: Pool, rows: list[int]) -> None:
    """For the clips of one video, which other settings may have cut in other places."""
    clips, kept = {row: pool.clip(row) for row in rows}, list[int]()
    for row in sorted(rows, key=lambda row: (pool.lacks[row], not _has_poses(clips[row]))):
        clip = clips[row]
        rivals = [each for each in kept if overlap(clip, clips[each])]
        if _has_poses(clip):  # One dataset may well hold several pose files for the same frames.
            rivals = [each for each in rivals if pool.parts[each] != pool.parts[row]]
            rivals = [each for each in rivals if is_covered(clips[each], [clip])]
        if is_covered(clip, map(clips.__getitem__, rivals)):
            shares = {each: shared_part(span_of(clip), span_of(clips[each])) for each in rivals}
            least = min(0.5, max(shares.values()))
            pool.heirs[row] = [each for each in rivals if shares[each] >= least]
        else:
            kept.append(row)
    _spread_held_out(pool, clips)


def _spread_held_out(pool: Pool, clips: dict[int, Clip]) -> None:
    """Among the clips of one video: none trains on frames on which another dataset tested."""
    kept = [row for row in clips if row not in pool.heirs]
    for row in list(filter(pool.is_held_out, clips)):
        for each in kept:
            is_new_to_it = row in pool.heirs or pool.parts[each] != pool.parts[row]
            if is_new_to_it and overlap(clips[row], clips[each]):
                _hold_out(pool, each, like=row)


def _compare_poses(pool: Pool, rows: list[int], signatures: list[bytes]) -> None:
    """For namesakes whose digests do not tell: one may be from 0.2.0, or coded again."""

    def look_alike(first: int, second: int) -> bool:
        hashes = (
            np.frombuffer(signatures[row], "<u8", SIGNATURE_HASHES) for row in (first, second)
        )
        return np.bitwise_count(np.bitwise_xor(*hashes)).mean() <= MAX_DIFFERING_BITS

    def have_one_path(first: Clip, second: Clip) -> bool:
        own, other = first.reference_camera_from_world, second.reference_camera_from_world
        if own is None or other is None:
            return False
        return np.array_equal(first.timestamps_us, second.timestamps_us) and np.allclose(own, other)

    kept: list[int] = []
    for row in rows:
        alike = (each for each in kept if look_alike(each, row))
        if same := [each for each in alike if have_one_path(pool.clip(each), pool.clip(row))]:
            pool.heirs[row] = same[:1]
        else:
            kept.append(row)


def _hand_down(pool: Pool, repeats: Iterable[int]) -> None:
    lacks_caption = pc.is_null(pool.table["caption"]).to_numpy()
    for row in sorted(repeats):
        for heir in pool.successors(row):
            if pool.is_held_out(row):
                _hold_out(pool, heir, like=row)
            is_wanted = lacks_caption[heir] and "caption" not in pool.labels.get(heir, {})
            if is_wanted and not lacks_caption[row]:
                clip = pool.clip(row)
                made_by = clip.provenance.get("caption_by", clip.provenance.get("captioner"))
                pool.labels[heir] |= caption_labels(pool.table["caption"][row].as_py(), made_by)


def _hold_out(pool: Pool, row: int, like: int) -> None:
    if not pool.is_held_out(row):
        split = pool.splits[like]
        pool.labels[row]["split"] = split if is_held_out_split(split) else "test"


def _has_poses(clip: Clip) -> bool:
    return clip.reference_camera_from_world is not None
