"""The Explicit Model, which renders a 3D cache for each video and so waits for gsplat."""

from collections.abc import Iterator

from benchmarks.gpu.checks import Check, Options
from benchmarks.gpu.video_models import check_generation, check_training


def checks(options: Options) -> Iterator[Check]:
    yield check_training("explicit", options)
    yield check_generation("explicit", options)
