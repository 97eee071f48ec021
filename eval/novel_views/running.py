"""Putting every task to every method."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from clipset.support.devices import default_device, describe_device
from eval.novel_views.inputs import load_input
from eval.novel_views.methods import FromCache, FromFolder, Method, copy_nearest
from eval.novel_views.protocol import Task
from eval.novel_views.scores import MethodScorer
from eval.novel_views.tables import BASELINE, label
from eval.report import Report, progress_bar, versions
from models.cache3d import Representation, create_cache


def choose_methods(
    tasks: Sequence[Task],
    folders: Sequence[Path],
    caches: Sequence[Representation],
    mvsplat_weights: Path | None,
) -> dict[str, Method]:
    """Others' frames, then the caches, then the baseline."""
    # With its slash, a folder named points does not take the place of that cache.
    methods: dict[str, Method] = {f"{folder}/": FromFolder(folder, tasks) for folder in folders}
    network = None
    if "mvsplat" in caches:
        from models.cache3d.mvsplat import load

        network = load(mvsplat_weights, default_device())
    methods |= {name: FromCache(create_cache(name, network)) for name in caches}
    return methods | {BASELINE: copy_nearest}


def score_all(
    tasks: Sequence[Task],
    size: int,
    methods: Mapping[str, Method],
    alexnet_weights: Path | None,
    picture: Path | None,
) -> Report:
    device = default_device()
    scores = MethodScorer(alexnet_weights, device)
    of_first_clip = [task for task in tasks if task.clip is tasks[0].clip]
    with progress_bar() as progress:
        for task in progress.track(tasks, description="Scoring"):
            inputs, real = load_input(task, size, device)
            predictions = {name: method(inputs) for name, method in methods.items()}
            scores.add(task, real, predictions)
            if picture is not None and task is of_first_clip[len(of_first_clip) // 2]:
                from eval.novel_views.picture import draw_picture

                drawn = {label(key): each for key, each in predictions.items() if key != BASELINE}
                draw_picture(inputs, real, drawn, picture)
    return scores.report()


def describe_machine() -> Report:
    return {
        "hardware": describe_device(default_device()),
        "versions": versions("torch", "torchmetrics", *filter(find_spec, ("numba", "gsplat"))),
    }
