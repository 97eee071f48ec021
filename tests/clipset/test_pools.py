"""Mapping ahead keeps the order, and takes no more of its input than it must."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from clipset.support.pools import map_ahead


def test_results_come_in_order_and_an_endless_input_is_read_only_so_far():
    numbers = count()
    with ThreadPoolExecutor(2) as pool:
        assert list(map_ahead(pool, pow, range(5), [2] * 5, ahead=3)) == [0, 1, 4, 9, 16]
        assert list(islice(map_ahead(pool, str, numbers, ahead=3), 2)) == ["0", "1"]
    assert next(numbers) == 2 + 3
