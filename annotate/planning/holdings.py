"""The stored clips, by the footage that they hold and by the input that they came from."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from annotate.planning.fingerprints import pixels_of
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.merge_record import held_out_digests
from clipset.store.removals import Removals, read_removals


@dataclass(frozen=True, slots=True)
class Origin:
    """The input that a clip came from. `annotate.planning.fingerprints` makes the three hashes."""

    input_id: str
    clip_count: int
    """How many clips that input gave."""
    location: str
    stamp: str
    digest: str


@dataclass(frozen=True, slots=True)
class Row:
    position: int
    id: str
    source: str
    split: str | None
    origin: Origin

    @property
    def digest(self) -> str:
        return self.origin.digest

    @property
    def pixels(self) -> str:
        return pixels_of(self.origin.digest)


Groups = defaultdict[str, list[Row]]


class Holdings:
    def __init__(self, clips: ClipSet) -> None:
        self.clips = clips
        columns = (clips.table[name].to_pylist() for name in ("id", "source", "split", "origin"))
        self.rows = [
            Row(position, clip_id, source, split, Origin(**origin))
            for position, (clip_id, source, split, origin) in enumerate(zip(*columns, strict=True))
        ]

    def clip(self, row: Row) -> Clip:
        return self.clips[row.position]

    def has_poses(self, row: Row) -> bool:
        """The digests of 0.2.0 do not tell, so this may read the row."""
        return row.digest != row.pixels or self.clip(row).reference_camera_from_world is not None

    def knows(self, digest: str) -> bool:
        """Whether a clip of this footage is stored, or was until it was removed."""
        return bool(self.by_digest[digest] or self.removed.by_digest[digest])

    def knows_input(self, input_id: str) -> bool:
        return bool(self.by_input[input_id]) or input_id in self.removed.input_ids

    @cached_property
    def removed(self) -> Removals:
        return Removals(read_removals(self.clips.dataset))

    @cached_property
    def held_out_by_merge(self) -> set[str]:
        return held_out_digests(self.clips.dataset)

    @cached_property
    def by_digest(self) -> Groups:
        return self._grouped(lambda row: row.digest)

    @cached_property
    def by_pixels(self) -> Groups:
        return self._grouped(lambda row: row.pixels)

    @cached_property
    def by_input(self) -> Groups:
        return self._grouped(lambda row: row.origin.input_id)

    @cached_property
    def by_source(self) -> Groups:
        return self._grouped(lambda row: row.source)

    def origins(self, digest: str) -> list[Origin]:
        """One for each clip of this footage, stored or removed."""
        removed = (Origin(**each.origin) for each in self.removed.by_digest[digest])
        return [*(row.origin for row in self.by_digest[digest]), *removed]

    def _grouped(self, key: Callable[[Row], str]) -> Groups:
        groups: Groups = defaultdict(list)
        for row in self.rows:
            groups[key(row)].append(row)
        return groups
