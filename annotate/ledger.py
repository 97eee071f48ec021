"""What an output already holds, so that a rerun does only the rest."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import pyarrow as pa

from clipset.errors import MissingVideoError
from clipset.inputs import Source
from clipset.output import Output, append_record, read_records, write_records


@dataclass(frozen=True)
class Origin:
    """The input that a clip came from. `annotate.planning` makes the three fingerprints."""

    input_id: str
    clip_count: int
    """How many clips that input gave."""
    location: str
    stamp: str
    digest: str


class Ledger:
    def __init__(self, output: Output, index: pa.Table) -> None:
        self._output = output
        self._done: dict[str, dict[str, Origin]] = defaultdict(dict)
        self._owners: dict[str, str] = {}
        for clip_id, origin in zip(
            index["id"].to_pylist(), index["origin"].to_pylist(), strict=True
        ):
            self._done[origin["input_id"]][clip_id] = Origin(**origin)
            self._owners[clip_id] = origin["input_id"]
        self._rejected: dict[str, dict[str, Origin]] = defaultdict(dict)
        self._restamped: dict[str, Origin] = {}

    def reopen(self, stamps: dict[str, str], retry: Iterable[str] = ()) -> None:
        """Load the rejections, less those of inputs that have changed or are to be retried."""
        retry, standing = set(retry), []
        for record in read_records(self._output.rejections):
            origin = Origin(**record["origin"])
            is_same = stamps.get(origin.input_id, origin.stamp) == origin.stamp
            if is_same and origin.input_id not in retry:
                standing.append(record)
                self._rejected[origin.input_id][record["id"]] = origin
        write_records(self._output, self._output.rejections, standing)
        latest = {each["input_id"]: each for each in read_records(self._output.restamped)}
        write_records(self._output, self._output.restamped, latest.values())
        self._restamped = {input_id: Origin(**each) for input_id, each in latest.items()}

    def restamp(self, origin: Origin) -> None:
        """Note an input that was only copied or touched, so that no later run reads it again."""
        done = self._done[origin.input_id].values()
        if any(each.digest == origin.digest and each.stamp != origin.stamp for each in done):
            append_record(self._output.restamped, asdict(origin))

    def is_finished(self, source: Source, stamp: str) -> bool:
        """Whether every clip of this input, as it is now, is annotated or rejected."""
        if isinstance(source.fault, MissingVideoError) and self._done[source.id]:
            return True  # Videos get deleted, to save disk, once they are annotated.
        known = self._done[source.id] | self._rejected[source.id]
        copy = self._restamped.get(source.id)
        digest = copy.digest if copy and copy.stamp == stamp else None
        settled = [each for each in known.values() if each.stamp == stamp or each.digest == digest]
        return bool(settled) and len(settled) >= settled[0].clip_count

    def is_settled(self, clip_id: str, origin: Origin) -> bool:
        """Likewise for one clip, whose input may have been copied or touched since."""
        done = self._done[origin.input_id].get(clip_id)
        is_done = done is not None and done.digest == origin.digest
        return is_done or clip_id in self._rejected[origin.input_id]

    def is_taken(self, clip_id: str, origin: Origin, video_location: str) -> bool:
        """Whether annotating this clip would replace what another file gave."""
        earlier = next(iter(self._done[origin.input_id].values()), origin)
        # A video that has gained a pose file since is the same input.
        is_elsewhere = earlier.location not in (origin.location, video_location)
        is_other_file = is_elsewhere and earlier.digest != origin.digest
        return is_other_file or self._owners.get(clip_id, origin.input_id) != origin.input_id

    def claim(self, clip_id: str, origin: Origin) -> None:
        self._owners[clip_id] = origin.input_id

    def reject(self, clip_id: str, kind: str, reason: str, origin: Origin) -> None:
        record = {"id": clip_id, "kind": kind, "reason": reason, "origin": asdict(origin)}
        append_record(self._output.rejections, record)
