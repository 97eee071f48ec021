"""Sharing a stage's work among threads. OpenCV, the codecs and compiled loops release the GIL."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from typing import Any, TypeVar

import cv2

Result = TypeVar("Result")

# Past this many, stages gain little from a thread.
MAX_THREADS = 4

_this_thread = threading.local()


def thread_count() -> int:
    """As many as OpenCV may use: a job sets that to a task's share of the cores."""
    is_nested = getattr(_this_thread, "is_pooled", False)
    return 1 if is_nested else min(cv2.getNumThreads(), MAX_THREADS)


def map_in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`list(map(function, *arguments))`, for calls that do not depend on each other."""
    calls = list(zip(*arguments, strict=True))
    if (count := min(thread_count(), len(calls))) <= 1:
        return list(starmap(function, calls))
    with ThreadPoolExecutor(count, initializer=_mark_as_pooled) as pool:
        return list(pool.map(lambda call: function(*call), calls))


def _mark_as_pooled() -> None:
    _this_thread.is_pooled = True
