"""`c2v train`: from a dataset and options to a run's folder."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import cast

from lightning.fabric import Fabric
from rich.progress import track

from clipset.errors import InputError
from clipset.samples import TrainingSamples
from clipset.store.storage.files import sole_writer, writing_whole
from models.batch import Batch
from models.checkpoint import TrainableModel, load_trainable, saved_steps, step_folder
from models.explicit.mending import MendingDiffusion
from models.interface import GenerativeModel
from models.networks.autoencoder import Autoencoder
from models.published import absolute_if_local
from models.support.fingerprint import clips_fingerprint
from models.support.memory import advising_on_memory
from models.support.processes import processes
from models.training.batches import SeededBatch, deal_draws, read_ahead, without_pixels
from models.training.choices import chosen_model, chosen_recipe
from models.training.clips import RunClips, new_clips, resumed_clips
from models.training.config import RunConfig
from models.training.frozen import prepare_for_training
from models.training.latents import FrameLatents, LatentCache
from models.training.loop import take_steps
from models.training.optimisation import Optimisation
from models.training.options import TrainOptions
from models.training.placement import Placement, Replicated
from models.training.recipe import Recipe
from models.training.saving import Checkpointer, learning_weights
from models.training.start import chosen_start, new_trainable
from models.training.summary import describe_clips
from models.training.validation import Preview, Validation
from models.training.validation_clips import validation_clips
from models.training.windows import deal_windows, encoded_window, encoded_windows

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
            saved = RunConfig.read(step_folder(run, step)) if step else None
            is_watched = bool(options.validate_every or options.sample_every)
            held_out = validation_clips(config, clips, saved, is_watched)
            for note in held_out.notes:
                fabric.print(note)
            config = replace(config, validation_clips=held_out.ids)
            with advising_on_memory("in training", _memory_savings(fabric, config, options)):
                step = _train(fabric, run, config, clips, held_out.samples, step, options)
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
    held_out: TrainingSamples | None,
    step: int,
    options: TrainOptions,
) -> int:
    recipe, samples = config.recipe, clips.samples
    trainable = _trainable(run, config, step, options)
    prepare_for_training(fabric, trainable, recipe)
    model, placement = trainable.model, _placement(fabric, trainable.model, options)
    optimisation = Optimisation(fabric, model, recipe, placement)
    checkpointer = Checkpointer(
        fabric, run, config, clips.footage, trainable, optimisation, options.keep
    )
    if step:
        checkpointer.restore(step)
    learning = sum(each.numel() for each in model.parameters() if each.requires_grad)
    fabric.print(
        f"Training {learning:,} parameters from step {step} on {fabric.world_size} x "
        f"{fabric.device.type}{', sharded' * placement.is_sharded}. "
        + describe_clips(samples, config.model),
        flush=True,
    )
    validation, preview, folder = None, None, options.latent_folder or run / "latents"
    if held_out and options.validate_every:
        windows, encode = recipe.validation_windows, _window_encoder(model, folder)
        validation = Validation(fabric, model, placement, held_out, windows, encode)
    if options.sample_every and (fabric.is_global_zero or placement.is_sharded):
        preview = Preview(model, placement, held_out or samples)

    passes = recipe.batch_size // fabric.world_size // recipe.pass_size(fabric.world_size)
    with closing(
        _batches(fabric, model, samples, recipe, step, folder, options.loaders)
    ) as batches:
        shares = (list(islice(batches, passes)) for _ in count())
        return take_steps(checkpointer, shares, step, validation, preview, options)


def _window_encoder(model: GenerativeModel, latent_folder: Path) -> Callable[[Batch], Batch]:
    if model.settings.needs.latent_shape is None:
        return lambda batch: batch
    store = FrameLatents(latent_folder, cast(Autoencoder, model.autoencoder))
    if isinstance(model, MendingDiffusion):
        return partial(encoded_window, model=model, store=store)
    return store.added_to


def _batches(
    fabric: Fabric,
    model: GenerativeModel,
    samples: TrainingSamples,
    recipe: Recipe,
    step: int,
    latent_folder: Path,
    loaders: int,
) -> Generator[SeededBatch, None, None]:
    """This process's passes from `step` on. Whatever is cached is complete when it returns."""
    size, cache = recipe.pass_size(fabric.world_size), None
    deal = recipe.seed, step * recipe.batch_size, size, fabric.global_rank, fabric.world_size
    if isinstance(model, MendingDiffusion):
        store = FrameLatents(latent_folder, model.autoencoder)
        return deal_windows(encoded_windows(fabric, model, samples, store, recipe), *deal)
    if recipe.cache_latents:
        cache = _filled_cache(fabric, latent_folder, model, samples)
        samples = without_pixels(samples)
    return read_ahead(samples, deal_draws(samples, *deal), model.settings, cache, loaders)


def _trainable(run: Path, config: RunConfig, step: int, options: TrainOptions) -> TrainableModel:
    if step:
        file = learning_weights(step_folder(run, step))
        return load_trainable(file, absolute_if_local(options.weights))
    return new_trainable(options, config.model, config.recipe.seed)


def _placement(fabric: Fabric, model: GenerativeModel, options: TrainOptions) -> Placement:
    if not options.shard_weights or fabric.world_size == 1:
        return Replicated(fabric, model)
    from models.training.sharding import Sharded  # FSDP is slow to import.

    return Sharded(fabric, model)


def _memory_savings(fabric: Fabric, config: RunConfig, options: TrainOptions) -> list[str]:
    return [
        *config.recipe.memory_savings(fabric.world_size),
        *["--shard-weights"] * (fabric.world_size > 1 and not options.shard_weights),
        *["--average-decay 0"] * bool(config.recipe.average_decay),
    ]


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
    with writing_whole(run / CLIP_LIST) as file:
        file.write_text("".join(f"{clip_id}\n" for clip_id in ids), encoding="utf-8")
