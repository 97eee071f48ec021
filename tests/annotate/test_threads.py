"""Work that is shared among threads gives what one thread would."""

import threading

import cv2
import pytest

from annotate.geometry.threads import map_in_threads, thread_count


@pytest.fixture
def two_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(2)
    yield
    cv2.setNumThreads(before)


def test_calls_run_together_keep_their_order_and_start_no_more_threads(two_threads):
    both = threading.Barrier(2, timeout=60)

    def call(one, other):
        both.wait()
        return one + other, thread_count()

    assert map_in_threads(call, range(4), [10, 20, 30, 40]) == [(10, 1), (21, 1), (32, 1), (43, 1)]


def test_an_error_reaches_the_caller(two_threads):
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda number: 1 / number, [1, 0, 2])
