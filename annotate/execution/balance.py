"""Moving GPUs between the network and the captioner, so that neither sets the pace alone."""

import asyncio
from contextlib import suppress

from annotate.execution.captioning import CaptionService
from annotate.execution.placement import Slot
from annotate.execution.pool import ModelError, ModelPool
from annotate.progress import say

INTERVAL_S = 60.0
# A move costs the time to load a model, and measured times are not exact.
LEAST_GAIN = 1.1


def best_shift(work: tuple[float, float], copies: tuple[int, int], spare: tuple[int, int]) -> int:
    """How many copies the first model should give the second; negative for the other way.

    Each has the seconds that it took for the same clips, its copies, and those it may give up.
    """

    def seconds(shift: int) -> float:
        return max(work[0] / (copies[0] - shift), work[1] / (copies[1] + shift))

    shifts = range(-min(spare[1], copies[1] - 1), min(spare[0], copies[0] - 1) + 1)
    best = min(shifts, key=lambda shift: (seconds(shift), abs(shift)))
    return best if seconds(0) > LEAST_GAIN * seconds(best) else 0


def balanced_copies(
    work: tuple[float, float], slots: tuple[list[Slot], list[Slot]]
) -> tuple[int, int]:
    """The copies that each model has once the GPUs are split as that work is."""
    first, second = map(len, slots)
    shift = best_shift(work, (first, second), spare) if any(spare := _spare(*slots)) else 0
    return first - shift, second + shift


async def keep_balanced(
    networks: ModelPool, captions: CaptionService, clips_in_flight: int
) -> None:
    """Runs until it is cancelled, or until there is nothing to move."""
    pools, has_lacked = (networks, captions.pool), False
    while any(spare := _spare(networks.slots, captions.pool.slots)):
        # Over fewer clips, the model that runs ahead would seem to have more work.
        work = await _measure(networks, captions, 2 * clips_in_flight)
        copies = len(networks.slots), len(captions.pool.slots)
        # Captioners with time to spare look faster than they are, and would go back and forth.
        shift = best_shift(work, copies, (spare[0], 0 if has_lacked else spare[1]))
        if not shift:
            continue
        has_lacked |= shift > 0
        giver, taker = pools if shift > 0 else pools[::-1]
        say(f"Moving {abs(shift)} of the GPUs from {giver.name} to {taker.name}, which is slower.")
        moved = await asyncio.gather(*(_move(giver, taker) for _ in range(abs(shift))))
        if not all(moved):
            return


def _spare(first: list[Slot], second: list[Slot]) -> tuple[int, int]:
    """How many GPUs each model could give the other."""
    # A server, or a model that found no room on a GPU, has no use for one.
    if not all(any(slot.gpu_share for slot in slots) for slots in (first, second)):
        return 0, 0
    return sum(slot.is_movable for slot in first), sum(slot.is_movable for slot in second)


async def _measure(
    networks: ModelPool, captions: CaptionService, clips: int
) -> tuple[float, float]:
    """The seconds that each works for the next clips, the captioner as if its batches were full."""
    before = networks.seconds, captions.full_batch_seconds, captions.clips
    while captions.clips < before[2] + clips:
        await asyncio.sleep(INTERVAL_S)
    return networks.seconds - before[0], captions.full_batch_seconds - before[1]


async def _move(giver: ModelPool, taker: ModelPool) -> bool:
    if (slot := await giver.give_up_gpu()) is None:
        return False
    try:
        await taker.add(slot)
    except ModelError as error:
        say(f"The GPU stays with {giver.name}. {error}")
        with suppress(ModelError):  # The other copies go on.
            await giver.add(slot)
        return False
    return True
