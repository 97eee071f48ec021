"""A training step of the Implicit Model."""

from collections.abc import Iterator

from benchmarks.gpu.checks import Check, Options
from benchmarks.gpu.sharding import check_sharding
from benchmarks.gpu.video_models import check_against_cpu, check_training


def checks(options: Options) -> Iterator[Check]:
    yield check_training("implicit", options)
    yield check_against_cpu("implicit")
    yield check_sharding()
