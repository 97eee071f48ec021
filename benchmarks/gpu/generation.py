"""A generation by the Implicit Model."""

from collections.abc import Iterator

from benchmarks.gpu.checks import Check, Options
from benchmarks.gpu.video_models import check_generation


def checks(options: Options) -> Iterator[Check]:
    yield check_generation("implicit", options)
