"""`c2v train`: from a dataset and options to a run's folder."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import cast

from lightning.fabric import Fabric
from rich.progress import track

from clipset.errors import InputError
from clipset.samples import Draw, TrainingSamples
from clipset.store.storage.files import sole_writer, writing_whole
from models.checkpoint import MODEL_FILE, TrainableModel, load_trainable, saved_steps, step_folder
from models.conditioning import count_without_depth
from models.interface import GenerativeModel
from models.networks.autoencoder import Autoencoder
from models.published import absolute_if_local
from models.support.fingerprint import clips_fingerprint
from models.support.memory import advising_on_memory
from models.support.processes import processes
from models.training.batches import deal_draws, load_batch, read_ahead, without_pixels
from models.training.choices import chosen_model, chosen_recipe
from models.training.clips import RunClips, new_clips, resumed_clips
from models.training.config import RunConfig
from models.training.frozen import prepare_for_training
from models.training.latents import LatentCache
from models.training.loop import take_steps
from models.training.optimisation import Optimisation
from models.training.options import TrainOptions
from models.training.saving import Checkpointer
from models.training.start import chosen_start, new_trainable

PREVIEW_VIDEOS = 2
CLIP_LIST = "clips.txt"


def train(dataset: str | Path, run: str | Path, options: TrainOptions) -> Path:
    """Train on a dataset, or resume the run, and return its last checkpoint's folder.

    On SIGTERM or Ctrl-C it saves, and then raises KeyboardInterrupt.

    Example:
        train("dataset", "runs/tiny", TrainOptions("implicit", "tiny", steps=100))
    """
    run = Path(run)
    model = chosen_model(options)
    recipe = chosen_recipe(options, model)
    start, sampling = chosen_start(options, model), recipe.sampling(model)

    with ExitStack() as lock, processes(options.devices, recipe.precision) as fabric:
        if recipe.batch_size % fabric.world_size:
            raise InputError(
                f"--batch-size {recipe.batch_size}: {fabric.world_size} processes cannot share it"
            )
        if fabric.is_global_zero:
            lock.enter_context(sole_writer(run, run / "lock"))
        else:
            fabric.barrier()  # The first process goes ahead, and fills the dataset's caches once.
        step = max(saved_steps(run), default=0)
        if step:
            clips = resumed_clips(dataset, sampling, options, step_folder(run, step))
        else:
            clips = new_clips(dataset, sampling, options, start)
        if fabric.is_global_zero:
            fabric.barrier()
        data = clips.samples.datasets[0].dataset.root
        fingerprint = clips_fingerprint(clips.samples.clips())
        if fabric.broadcast(fingerprint) != fingerprint:
            raise InputError(f"{dataset}: changed while the run's processes opened it; start again")
        config = RunConfig(model, recipe, start, str(data), options.subset, fingerprint)
        config = replace(config, excluded=clips.excluded, test_share=clips.test_share)
        if step:
            config.check_resumes(step_folder(run, step))
        for note in clips.notes:
            fabric.print(note)
        if fabric.is_global_zero:
            _list_clips(run, clips.footage.own_ids())
        if step < recipe.steps:
            with advising_on_memory("in training", recipe.memory_savings(fabric.world_size)):
                step = _train(fabric, run, config, clips, step, options)
        fabric.print(f"Step {step} is saved in {step_folder(run, step)}", flush=True)
    # Lightning takes any other process's failure for a crash, and kills the first.
    if step < recipe.steps and fabric.is_global_zero:
        raise KeyboardInterrupt
    return step_folder(run, step)


def _train(
    fabric: Fabric,
    run: Path,
    config: RunConfig,
    clips: RunClips,
    step: int,
    options: TrainOptions,
) -> int:
    recipe, samples = config.recipe, clips.samples
    trainable = _trainable(run, config, step, options)
    prepare_for_training(fabric, trainable, recipe)
    optimisation = Optimisation(fabric, trainable.model, recipe)
    checkpointer = Checkpointer(
        fabric, run, config, clips.footage, trainable, optimisation, options.keep
    )
    if step:
        checkpointer.restore(step)
    left_out = "".join(f", {number} {why}" for why, number in samples.left_out.items())
    if lacking := count_without_depth(samples.clips(), config.model):
        left_out += f"; {lacking} of those used have no depth"
    learning = sum(each.numel() for each in trainable.model.parameters() if each.requires_grad)
    fabric.print(
        f"Training {learning:,} parameters from step {step} on {fabric.world_size} x "
        f"{fabric.device.type}. Clips: {len(samples)} used{left_out}.",
        flush=True,
    )
    previewed = [Draw(position, 0) for position in range(min(PREVIEW_VIDEOS, len(samples)))]
    preview, cache = load_batch(samples, previewed, config.model), None
    if recipe.cache_latents:
        folder = options.latent_folder or run / "latents"
        cache = _filled_cache(fabric, folder, trainable.model, samples)
        samples = without_pixels(samples)

    share, size = recipe.batch_size // fabric.world_size, recipe.pass_size(fabric.world_size)
    place = fabric.global_rank, fabric.world_size
    draws = deal_draws(samples, recipe.seed, step * recipe.batch_size, size, *place)
    with closing(read_ahead(samples, draws, config.model, cache, options.loaders)) as batches:
        shares = (list(islice(batches, share // size)) for _ in count())
        return take_steps(checkpointer, shares, step, preview, options)


def _trainable(run: Path, config: RunConfig, step: int, options: TrainOptions) -> TrainableModel:
    if step:
        return load_trainable(
            step_folder(run, step) / MODEL_FILE, absolute_if_local(options.weights)
        )
    return new_trainable(options, config.model, config.recipe.seed)


def _filled_cache(
    fabric: Fabric, folder: Path, model: GenerativeModel, samples: TrainingSamples
) -> LatentCache:
    cache = LatentCache(folder, cast(Autoencoder, model.autoencoder), model.settings.frame_size)
    own = range(fabric.global_rank, len(samples), fabric.world_size)
    for position in track(own, "Caching latents", disable=not fabric.is_global_zero):
        if (clip := samples.clip(position)) not in cache:
            cache.add(clip)
    fabric.barrier()
    return cache


def _list_clips(run: Path, ids: list[str]) -> None:
    with writing_whole(run / CLIP_LIST) as partial:
        partial.write_text("".join(f"{clip_id}\n" for clip_id in ids), encoding="utf-8")
