import asyncio
from collections import Counter
from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate import Settings
from annotate.captions import NVILA_8B, NVILA_15B, SMOLVLM
from annotate.execution import auto, cards
from annotate.execution.balance import best_shift, keep_balanced
from annotate.execution.captioning import CaptionService
from annotate.execution.choice import Slots
from annotate.execution.inline import run_inline
from annotate.execution.model_actor import ModelActor
from annotate.execution.pilot import pilot_cost
from annotate.execution.placement import GIB, Gpu, Need, Slot, place, place_on_cpus
from annotate.execution.pool import ModelPool
from annotate.summary import Summary

VGGT, NVILA = 14, 36
BOTH = [Need("vggt", VGGT), Need("nvila", NVILA)]


def shares(slots):
    return sorted(slot.gpu_share for slot in slots)


@pytest.mark.parametrize(
    ("sizes", "geometry", "captions"),
    [
        ([80], [0.5], [0.5]),
        ([80] * 8, [0.5] + [1] * 7, [0.5]),
        ([40] * 8, [1] * 7, [1]),
        ([40, 16], [1], [1]),
    ],
)
def test_both_models_get_room_on_one_node(sizes, geometry, captions):
    placed = place([Gpu("a", size) for size in sizes], BOTH)
    assert [shares(slots) for slots in placed] == [geometry, captions]


@pytest.mark.parametrize("sizes", [[], [40], [24] * 8, [40, 12]])
def test_what_does_not_fit_is_refused(sizes):
    assert place([Gpu("a", size) for size in sizes], BOTH) is None


def test_any_number_of_models_share_a_gpu_or_spread_over_several():
    three = [*BOTH, Need("masks", 20)]
    assert list(map(shares, place([Gpu("a", 80)], three))) == [[1 / 3]] * 3
    assert list(map(shares, place([Gpu("a", 40)] * 3, three))) == [[0.5, 1], [1], [0.5]]
    assert list(map(shares, place([Gpu("a", 40)] * 3, three[2:]))) == [[1, 1, 1]]


def test_a_model_of_unknown_size_takes_any_gpu_but_shares_only_a_large_one():
    needs = [Need("own", 16, fits_any_gpu=True), Need("small", 4)]
    assert list(map(shares, place([Gpu("a", 8)] * 2, needs))) == [[1], [1]]
    assert list(map(shares, place([Gpu("a", 24)], needs))) == [[0.5], [0.5]]


def test_copies_on_cpus_leave_half_of_each_nodes_memory_free():
    memory = {"small": 5, "middle": 16, "large": 64}
    assert Counter(place_on_cpus(memory, 3, 48)) == {"middle": 2, "large": 10}
    assert place_on_cpus(memory, 3, 2) == ["large", "middle"]
    assert place_on_cpus(memory, 100, 2) == ["large"]


@given(st.lists(st.tuples(st.sampled_from([12, 24, 40, 80]), st.integers(1, 16)), max_size=5))
def test_no_node_is_overbooked_and_both_models_run_if_they_can(nodes):
    gpus = [Gpu(str(n), size) for n, (size, count) in enumerate(nodes) for _ in range(count)]
    placed = place(gpus, BOTH)
    sizes = sorted([0, 0, *(gpu.bytes for gpu in gpus)], reverse=True)
    assert (placed is not None) == (
        sizes[0] >= VGGT + NVILA or (sizes[0] >= NVILA and sizes[1] >= VGGT)
    )
    booked = Counter()
    for slots, need in zip(placed or ([], []), (VGGT, NVILA), strict=True):
        for slot in slots:
            booked[slot.node] += slot.gpu_share
            assert nodes[int(slot.node)][0] >= (need if slot.gpu_share == 1 else VGGT + NVILA)
    assert all(count <= nodes[int(node)][1] for node, count in booked.items())


def choose(gib, **settings):
    gpus = [Gpu("a", int(size * GIB), str(index)) for index, size in enumerate(gib)]
    pairs = auto.candidates(Settings(**settings))
    chosen = auto.best_that_fits(pairs, gpus)
    return (chosen.geometry, chosen.captioner), auto.explain(chosen, pairs, gpus)


@pytest.mark.parametrize(
    ("gib", "settings", "models"),
    [
        ([79], {}, ("vggt", NVILA_15B)),
        ([39.4] * 2, {}, ("vggt", NVILA_15B)),
        ([39.4], {}, ("vggt", NVILA_8B)),
        ([23.5] * 4, {}, ("vggt", NVILA_8B)),
        ([22] * 8, {}, ("vggt", NVILA_8B)),
        ([2, 79], {}, ("vggt", NVILA_15B)),
        ([23.5], {}, ("vggt", SMOLVLM)),
        ([14.6], {}, ("vggt", SMOLVLM)),
        ([14.6], {"captioner": SMOLVLM}, ("vggt", SMOLVLM)),
        ([8] * 4, {}, ("sfm", SMOLVLM)),
        ([], {}, ("sfm", SMOLVLM)),
        ([23.5], {"geometry": "sfm"}, ("sfm", NVILA_8B)),
        ([39.4], {"captioner": NVILA_15B}, ("sfm", NVILA_15B)),
    ],
)
def test_auto_takes_the_best_geometry_and_the_best_captioner_beside_it(gib, settings, models):
    assert choose(gib, **settings)[0] == models


def test_auto_says_what_the_next_better_model_lacks():
    geometry, captioner = choose([24] * 4)[1]
    assert geometry == "The geometry is vggt, since the GPUs hold it."
    assert captioner.startswith(f"The captioner is {NVILA_8B}, since ")
    assert f"{NVILA_15B} needs 36 GiB" in captioner
    assert captioner.endswith("4 of 24 GiB.")
    (geometry,) = choose([8], captioner="none")[1]
    assert geometry.startswith("The geometry is sfm, since facebook/VGGT-1B needs 13 GiB")


def test_cards_are_asked_of_cuda_one_by_one(monkeypatch):
    def answer(pointer, value):
        pointer.contents.value = value
        return 0

    driver = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda count: answer(count, 2),
        cuDeviceGet=lambda card, ordinal: answer(card, 5 + ordinal),
        cuDeviceTotalMem_v2=lambda size, card: answer(size, {5: 80 * GIB, 6: 2 * GIB}[card.value]),
    )
    monkeypatch.setattr("ctypes.CDLL", lambda name: driver)
    assert cards.card_bytes() == [80 * GIB, 2 * GIB]
    driver.cuInit = lambda flags: 100  # No device.
    assert cards.card_bytes() == []


@pytest.mark.parametrize(
    ("work", "copies", "spare", "shift"),
    [
        ((7, 1), (7, 1), (7, 1), 0),
        ((1, 1), (7, 1), (7, 1), 3),
        ((1, 1), (7, 1), (2, 1), 2),
        ((0, 1), (7, 1), (7, 1), 6),
        ((7, 1.05), (7, 1), (7, 1), 0),
        ((63, 1), (56, 8), (56, 8), -7),
        ((0, 0), (7, 1), (7, 1), 0),
    ],
)
def test_gpus_are_split_as_the_work_is(work, copies, spare, shift):
    assert best_shift(work, copies, spare) == shift


def test_no_gpu_is_moved_to_a_caption_server():
    slots, _ = place([Gpu("a", 80)] * 2, [Need("vggt", VGGT), Need("server", 0)])
    assert all(slot.is_movable for slot in slots)
    server = CaptionService("http://localhost:1", [Slot()], None, 0)
    # It would raise if it waited to measure them.
    assert run_inline(keep_balanced(SimpleNamespace(slots=slots), server, 1)) is None


def test_the_copies_that_are_left_stay_on_different_nodes(monkeypatch):
    def actor(slot, tasks):
        return create_autospec(ModelActor, instance=True, slot=slot, is_loaded=True)

    async def give_up_eight():
        await pool.start()
        await asyncio.gather(*(pool.give_up_gpu() for _ in range(8)))

    monkeypatch.setattr("annotate.execution.pool.ModelActor", actor)
    slots = [Slot(node, 1, is_movable=True) for node in "aaaaaaaaabcd"]
    pool = ModelPool("vggt", None, slots, None, 0)
    asyncio.run(give_up_eight())
    assert sorted(slot.node for slot in pool.slots) == list("abcd")


@pytest.mark.parametrize(
    ("gib", "caption_bytes", "hours", "expected"),
    [
        ([40] * 8, NVILA, {"network": 4, "caption": 12}, 2),  # Two GPUs and six.
        ([40] * 8, NVILA, {"network": 14, "caption": 1}, 2),
        ([40] + [16] * 7, NVILA, {"network": 4, "caption": 12}, 12),  # One card holds it.
        ([40] * 8, NVILA, {"network": 4, "caption": 12, "depth": 30, "load models": 99}, 3),
        ([40] * 8, 0, {"network": 4, "caption": 12}, 2.4),  # On two of the CPUs' threads.
    ],
)
def test_a_pilot_counts_on_the_split_that_a_long_run_reaches(gib, caption_bytes, hours, expected):
    needs = [Need("vggt", VGGT), Need("captioner", caption_bytes)]
    networks, captioners = place([Gpu("a", size) for size in gib], needs)
    summary = Summary(stage_seconds={stage: 3600 * each for stage, each in hours.items()})
    cost = pilot_cost(summary, 5, Slots(networks, captioners or [Slot(threads=2)]), cpus=10)
    assert cost.hours == pytest.approx(expected)
