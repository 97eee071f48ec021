"""Which of an input's clips the dataset lacks, under which ids, and in whose place."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from annotate.planning.clips import ClipPlan
from annotate.planning.fingerprints import Digests, pixels_of
from annotate.planning.holdings import Holdings, Origin, Row
from annotate.planning.ledger import Ledger
from annotate.planning.reconciling import is_seen_from_below
from annotate.planning.remainder import remainder
from clipset.formats.reading import Source
from clipset.store.clip import Clip
from clipset.store.mending import distinct_id
from clipset.store.removals import Removal
from clipset.store.rewriting import Labels
from clipset.store.stretches import is_covered, overlap, span_of

Compare = Callable[[Sequence[Clip | Removal], list[ClipPlan]], Awaitable[list[bool]]]
"""`likeness.showing_the_same`, wherever it runs."""


@dataclass(frozen=True)
class Admitted:
    plan: ClipPlan
    """Under the id that its file gives it, which is also that of a rejection."""
    stored_id: str
    origin: Origin
    is_replacement: bool = False
    """It takes the place of the row with its id, which holds the same footage."""
    caption: str | None = None
    """That of the clip which it supersedes."""
    labels: Labels = field(default_factory=dict)
    """Those that earlier clips of its file have, where they say more than this run's INPUT."""


@dataclass
class Admission:
    holdings: Holdings
    ledger: Ledger
    input_ids: Collection[str]
    """Of all the inputs with poses that were found, in this run's sample or not."""
    compare: Compare
    _digests: set[str] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._ids = set(self.holdings.clips.ids)

    async def admit(
        self, source: Source, origin: Origin, plans: list[ClipPlan], digests: Digests
    ) -> list[Admitted]:
        """The clips to annotate, of those that the input has. `origin` still lacks its digest."""
        known = filter(self.holdings.knows, (digests.current, *digests.former))
        digest = next(known, digests.current)
        origin = replace(origin, digest=digest)
        if digest in self._digests or self.ledger.is_whole(digest):  # A copy, or it has moved.
            self.ledger.note_footage(origin)
            return []
        self._digests.add(digest)
        related = await self._of_same_video(source, digest, plans)
        removed = await self._removed_from(source, digest, plans, related)
        if plans[0].reference is None:
            admitted = await self._without_poses(origin, plans, related, removed)
        else:
            admitted = await self._all_with_poses(origin, plans, related, removed)
        if row := next((row for row in related if is_seen_from_below(row, source)), None):
            labels = {"source": row.source, "split": source.split_name or row.split}
            return [replace(each, labels=labels) for each in admitted]
        return admitted

    async def _of_same_video(self, source: Source, digest: str, plans: list[ClipPlan]) -> list[Row]:
        """The rows of these very pixels, and those of this name whose frames look like them."""
        pixels, holdings = pixels_of(digest), self.holdings
        namesakes = holdings.by_input[source.id]
        if pixels == digest:  # It may have lost its pose file.
            namesakes = holdings.by_source[source.media_name]
        if not (others := [row for row in namesakes if row.pixels != pixels]):
            return holdings.by_pixels[pixels]
        # Two takes of a still camera may look alike, so without poses only the bytes count.
        posed = await asyncio.to_thread(list, filter(holdings.has_poses, others))
        verdicts = await self.compare(list(map(holdings.clip, posed)), plans) if posed else []
        alike = [row for row, is_alike in zip(posed, verdicts, strict=True) if is_alike]
        return holdings.by_pixels[pixels] + alike

    async def _removed_from(
        self, source: Source, digest: str, plans: list[ClipPlan], related: list[Row]
    ) -> list[Removal]:
        """The removed clips of this video, but for mere copies of clips that are stored."""
        known = self.holdings.removed
        removed = known.of_video(digest, source.id) or known.namesakes(source.media_name)
        suspects = known.suspects(source.media_name, list(map(span_of, plans)))
        if suspects := [each for each in suspects if each not in removed]:
            removed = [*removed, *compress(suspects, await self.compare(suspects, plans))]
        spans = (span_of(self.holdings.clip(row)) for row in related)
        stored = await asyncio.to_thread(set, spans) if removed else set()
        return [each for each in removed if each.frames not in stored]

    async def _without_poses(
        self, origin: Origin, plans: list[ClipPlan], related: list[Row], removed: list[Removal]
    ) -> list[Admitted]:
        own = self.holdings.origins(origin.digest)
        if related or removed:
            plans = await asyncio.to_thread(self._left_of, origin, plans, related, removed)
        if not plans and not own:
            if removed:
                self.ledger.kept_out.add(origin.input_id)
            else:
                self.ledger.note_footage(replace(origin, digest=related[0].digest))
            return []
        origin = replace(origin, clip_count=len(own) + len(plans))
        self.ledger.note_plan(origin, {plan.id for plan in plans})
        ids = self._claim_ids(origin, plans, related)
        return [Admitted(plan, clip_id, origin) for plan, clip_id in zip(plans, ids, strict=True)]

    def _left_of(
        self, origin: Origin, plans: list[ClipPlan], related: list[Row], removed: list[Removal]
    ) -> list[ClipPlan]:
        stored: list[Clip | Removal] = [*map(self.holdings.clip, related), *removed]
        posed = [clip for clip in stored if clip.digest != origin.digest]
        left = [plan for plan in plans if not is_covered(plan, posed)]
        return remainder(origin.input_id, left, stored)

    async def _all_with_poses(
        self, origin: Origin, plans: list[ClipPlan], related: list[Row], removed: list[Removal]
    ) -> list[Admitted]:
        """An input has several such clips if its poses have long gaps."""
        own = (self.holdings.clip(row) for row in related if row.digest == origin.digest)
        stored = await asyncio.to_thread(set, map(span_of, own)) if len(plans) > 1 else set()
        left = [
            plan
            for plan in plans
            if span_of(plan) not in stored
            and not any(each.is_shown_by(span_of(plan), has_poses=True) for each in removed)
        ]
        if not left:
            self.ledger.kept_out.add(origin.input_id)
            return []
        if len(plans) > 1:
            count = len(self.holdings.origins(origin.digest)) + len(left)
            origin = replace(origin, clip_count=count)
        self.ledger.note_plan(origin, {plan.id for plan in left})
        return [await self._with_poses(origin, plan, related) for plan in left]

    async def _with_poses(self, origin: Origin, plan: ClipPlan, related: list[Row]) -> Admitted:
        earlier, caption = [], None
        if related:
            earlier = await asyncio.to_thread(self._superseded, origin, plan, related)
            bare = (row for row in related if row.digest == pixels_of(origin.digest))
            clips = [self.holdings.clip(row) for row in (*earlier, *bare)]
            captions = (clip.caption for clip in clips if clip.caption and overlap(clip, plan))
            caption = await asyncio.to_thread(next, captions, None)
        for row in earlier:
            # Other clips without poses go at the end of the run, under ids that nothing takes.
            is_bare = row.digest == pixels_of(origin.digest)
            if row.id not in self._replaced and (row.id == plan.id or not is_bare):
                self._replaced.add(row.id)
                return Admitted(plan, row.id, origin, is_replacement=True, caption=caption)
        (clip_id,) = self._claim_ids(origin, [plan], related)
        return Admitted(plan, clip_id, origin, caption=caption)

    def _superseded(self, origin: Origin, plan: ClipPlan, related: list[Row]) -> list[Row]:
        """The rows of the same video whose footage this clip holds anew, its own input's first."""

        def is_superseded(row: Row) -> bool:
            clip = self.holdings.clip(row)
            # Frames are given up only to an edited pose file, whose video still has them.
            if row.digest == pixels_of(origin.digest) or row.pixels != pixels_of(origin.digest):
                return is_covered(clip, [plan])
            if row.origin.input_id == origin.input_id:
                return overlap(clip, plan)
            now = self.ledger.digests.get(row.origin.input_id, row.digest)
            is_there = row.origin.input_id in self.input_ids and pixels_of(now) == row.pixels
            is_renamed = not is_there and len(clip) == len(plan)
            return is_renamed and np.array_equal(clip.source_frames, plan.source_frames)

        rows = sorted(related, key=lambda row: row.origin.input_id != origin.input_id)
        return list(filter(is_superseded, rows))

    def _claim_ids(self, origin: Origin, plans: list[ClipPlan], related: list[Row]) -> list[str]:
        """Their own ids, unless other footage has any of them or has had the input's name."""
        name, ids = origin.input_id, [plan.id for plan in plans]
        is_reused = not set(related).issuperset(self.holdings.by_input[name])
        while is_reused or not self._ids.isdisjoint(ids):
            name, is_reused = distinct_id(name, origin.digest), False
            ids = [name + plan.id.removeprefix(origin.input_id) for plan in plans]
        self._ids.update(ids)
        return ids
