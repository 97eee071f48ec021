"""What is left of a video that is partly annotated, wherever its cuts are found now."""

from collections.abc import Iterable
from dataclasses import replace

from annotate.planning.clips import ClipPlan, piece_id
from annotate.planning.shots.finding import runs
from clipset.store.stretches import Spanning, is_within, span_of


def remainder(input_id: str, plans: list[ClipPlan], stored: Iterable[Spanning]) -> list[ClipPlan]:
    """The parts of `plans` that no `stored` clip holds.

    Ids would not tell: another version of c2v, or of its decoder, may have cut elsewhere.
    """
    spans, left = list(map(span_of, stored)), []
    for plan in plans:
        is_free = ~is_within(plan, spans)
        left += [plan] if is_free.all() else [_part(input_id, plan, run) for run in runs(is_free)]
    return left


def _part(input_id: str, plan: ClipPlan, run: range) -> ClipPlan:
    return replace(plan.part(run), id=piece_id(input_id, plan.source_frames[run]))
