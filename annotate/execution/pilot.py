"""What the inputs of a short run would cost as part of a long one."""

from collections.abc import Mapping, Sequence

from annotate.execution.balance import balanced_copies
from annotate.execution.choice import Slots
from annotate.execution.placement import Slot
from annotate.summary import Projection, Summary

_LOADING = "load models"


def layer_hours(stage_seconds: Mapping[str, float], slots: Sequence[Slot], cpus: int) -> float:
    """What the work of a layer would add to a long run, which it follows."""
    spent = sum(seconds for name, seconds in stage_seconds.items() if name != _LOADING)
    if any(slot.gpu_share for slot in slots):
        return spent / len(slots) / 3600
    return spent * (slots[0].threads if slots else 1) / cpus / 3600


def pilot_cost(summary: Summary, inputs: int, slots: Slots, cpus: int) -> Projection:
    """The busiest resource sets the pace. The pilot's own time would count its idle workers."""
    seconds = {name: s for name, s in summary.stage_seconds.items() if name != _LOADING}
    work = seconds.pop("network", 0.0), seconds.pop("caption", 0.0)
    models = slots.geometry, slots.captions
    cpu_seconds, paces = sum(seconds.values()), []
    # A pilot ends before any GPU has been moved to the slower model.
    for spent, own, copies in zip(work, models, balanced_copies(work, models), strict=True):
        if any(slot.gpu_share for slot in own):
            paces.append(spent / copies)
        elif own:
            cpu_seconds += spent * own[0].threads
    return Projection(inputs, max([*paces, cpu_seconds / cpus]) / 3600, summary.bytes.total())
