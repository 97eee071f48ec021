"""What footage each input holds and what was rejected, so that a rerun reads only the rest."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

from annotate.planning.holdings import Holdings, Origin
from clipset.errors import MissingVideoError
from clipset.formats.reading import Source
from clipset.store.folder import append_record, read_records, write_records
from clipset.store.storage import Location
from clipset.support.names import storable, without_secrets

Record = dict[str, Any]

# A machine may be to blame for these, so each is tried by this many runs. Others stand at once.
RUNS_BY_KIND = {
    "crash": 2,
    "hang": 2,
    "internal error": 2,
    "unreadable": math.inf,
    "machine fault": math.inf,
    "out of memory": math.inf,
}
# 0.2.0 rejected new footage for good where an earlier clip had its id.
_NO_LONGER_A_REASON = "another file has the id"


def is_final(rejection: Record) -> bool:
    """Whether later runs leave this rejection as it is."""
    return rejection.get("runs", 1) >= RUNS_BY_KIND.get(rejection["kind"], 1)


class Ledger:
    def __init__(
        self,
        holdings: Holdings,
        folder: Location,
        stamps: Mapping[str, str],
        retry: bool = False,
        elsewhere: Mapping[str, Location] = {},
    ) -> None:
        """`stamps` are those of this run's inputs, by id. With `retry` none stays rejected.

        `elsewhere` has the folders of those that a manifest lists outside `folder`.
        """
        self.stamps, self._holdings, self._dataset = stamps, holdings, holdings.clips.dataset
        self.digests: dict[str, str] = {}
        """What each of those inputs holds now, as far as that is known yet."""
        self._folder, self._elsewhere = folder, elsewhere
        self.kept_out: set[str] = set()
        """Those of them that show removed clips, under other poses or without them."""
        self._clip_counts: dict[str, int] = {}
        self._rejected: dict[str, dict[str, Origin]] = defaultdict(dict)
        self._unusable: set[str] = set()
        self._failed: set[str] = set()
        self._failed_runs: dict[tuple[str, str], int] = {}
        self._retry = retry
        self._recall_digests()
        self._reopen_rejections()

    def is_finished(self, source: Source) -> bool:
        """Whether every clip of this input, as it is now, is annotated, rejected or removed."""
        if isinstance(source.fault, MissingVideoError) and self._holdings.knows_input(source.id):
            return True  # Videos get deleted, to save disk, once they are annotated.
        if source.id in self._unusable:
            return True
        if (digest := self.digests.get(source.id)) is None:
            return False
        return self._are_all(digest, self._rejected[digest].values())

    def is_whole(self, digest: str) -> bool:
        """Whether all the clips of this footage are stored or removed."""
        return self._are_all(digest, ())

    def note_footage(self, origin: Origin) -> None:
        """Remember what an input holds, although none of its clips are to be made."""
        self.digests[origin.input_id] = origin.digest
        append_record(self._dataset.restamped, asdict(replace(origin, clip_count=0)))

    def note_plan(self, origin: Origin, to_do: Collection[str]) -> None:
        """Remember an input's footage, and how many clips will be all of it."""
        self.digests[origin.input_id] = origin.digest
        rejected, log = self._rejected[origin.digest], self._dataset.rejections
        pieces = {_piece(clip_id, origin) for clip_id in to_do}
        # These were for other frames, under cuts that have moved since, or are to be tried again.
        if outdated := {
            piece
            for piece, each in rejected.items()
            if piece not in pieces or each.clip_count != origin.clip_count or self._retry
        }:
            records = ((each, Origin(**each["origin"])) for each in read_records(log))
            kept = [
                record
                for record, of in records
                if of.digest != origin.digest or _piece(record["id"], of) not in outdated
            ]
            write_records(self._dataset, log, kept)
            for piece in outdated:
                del rejected[piece]
        if rejected or self._holdings.knows(origin.digest):  # Else its rows will say so.
            append_record(self._dataset.restamped, asdict(origin))

    def has_failed_before(self, input_id: str) -> bool:
        return not self._failed.isdisjoint([input_id, self.digests.get(input_id)])

    def is_rejected(self, clip_id: str, origin: Origin) -> bool:
        return _piece(clip_id, origin) in self._rejected[origin.digest]

    def reject(self, clip_id: str, kind: str, reason: str, origin: Origin) -> None:
        record = {
            "id": clip_id,
            "kind": kind,
            "reason": self._publishable(reason, origin),
            "origin": asdict(origin),
            "runs": 1 + self._failed_runs.get(_clip_key(clip_id, origin), 0),
        }
        append_record(self._dataset.rejections, record)

    def rejections(self) -> list[Record]:
        """Those of this run's inputs, whichever run made them."""
        held = set(self.digests.values())
        return [each for each in read_records(self._dataset.rejections) if self._is_own(each, held)]

    def _recall_digests(self) -> None:
        log = self._dataset.restamped
        latest = {each["input_id"]: each for each in read_records(log)}
        write_records(self._dataset, log, latest.values())
        restamped = [Origin(**each) for each in latest.values()]
        self._clip_counts = {each.digest: each.clip_count for each in restamped if each.clip_count}
        removed = (
            Origin(**e.origin) for of in self._holdings.removed.by_digest.values() for e in of
        )
        for origin in (*removed, *(row.origin for row in self._holdings.rows), *restamped):
            if self.stamps.get(origin.input_id) == origin.stamp:
                self.digests[origin.input_id] = origin.digest

    def _reopen_rejections(self) -> None:
        """Load them, less those of inputs that have changed or are to be tried again."""
        standing, held = [], set(self.digests.values())
        for record in read_records(self._dataset.rejections):
            origin, is_own = Origin(**record["origin"]), self._is_own(record, held)
            has_changed = self.stamps.get(origin.input_id, origin.stamp) != origin.stamp
            if has_changed or (is_own and self._retry) or _NO_LONGER_A_REASON in record["reason"]:
                self._failed.add(origin.input_id)
            elif is_own and not is_final(record):
                self._failed |= {origin.input_id, origin.digest}
                self._failed_runs[_clip_key(record["id"], origin)] = record.get("runs", 1)
            else:
                standing.append(record | {"reason": self._publishable(record["reason"], origin)})
                self._keep(record["id"], origin)
        write_records(self._dataset, self._dataset.rejections, standing)

    def _keep(self, clip_id: str, origin: Origin) -> None:
        if not origin.digest:  # It could not even be planned.
            self._unusable.add(origin.input_id)
            return
        self._rejected[origin.digest][_piece(clip_id, origin)] = origin
        if origin.input_id in self.stamps:
            self.digests[origin.input_id] = origin.digest

    def _is_own(self, record: Record, held: set[str]) -> bool:
        return record["origin"]["input_id"] in self.stamps or record["origin"]["digest"] in held

    def _are_all(self, digest: str, rejected: Collection[Origin]) -> bool:
        """Whether the footage has no other clips. Rows keep the count of their day."""
        stored = self._holdings.origins(digest)
        if not (stored or rejected):
            return False
        count = self._clip_counts.get(digest) or max(e.clip_count for e in (*stored, *rejected))
        return len(stored) + len(rejected) >= count

    def _publishable(self, reason: str, origin: Origin) -> str:
        """Datasets get published: files are named below the input, without its user's folders."""
        folder = self._elsewhere.get(origin.input_id, self._folder)
        name = re.escape(storable(str(folder)).rstrip("/"))
        # With the root as the folder, what is left of its name would match anywhere.
        end = r"(/|(?=[:'\"]))" if name else "(/)"
        pattern = rf"(?<![^\s'\"]){name}{end}"
        return without_secrets(re.sub(pattern, lambda found: "" if found[1] else ".", reason))


def _piece(clip_id: str, origin: Origin) -> str:
    """Tells a video's clips apart, whatever the video is called."""
    return clip_id.removeprefix(origin.input_id)


def _clip_key(clip_id: str, origin: Origin) -> tuple[str, str]:
    return origin.digest or origin.input_id, _piece(clip_id, origin)
