from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.execution.placement import Gpu, Need, place, place_on_cpus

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
