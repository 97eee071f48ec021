"""`c2v train`: from an output and options to a run's folder."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from lightning.fabric import Fabric
from rich.progress import track

from clipset.errors import InputError
from clipset.files import sole_writer, writing_whole
from clipset.samples import Draw, TrainingSamples
from models.checkpoint import MODEL_FILE, Learner, load_learner, saved_steps, step_folder
from models.fingerprint import clips_fingerprint
from models.given_images import lacking_depth
from models.origin import lasting_name
from models.processes import processes
from models.training.batches import deal_draws, load_batch, read_ahead, without_pixels
from models.training.choices import chosen_model, chosen_recipe
from models.training.clips import RunClips, new_clips, resumed_clips
from models.training.latents import LatentCache
from models.training.loop import take_steps
from models.training.optimisation import Optimisation
from models.training.options import TrainOptions
from models.training.plan import Plan
from models.training.saving import Saver
from models.training.start import chosen_start, new_learner
from models.video_diffusion import VideoDiffusion

PREVIEW_VIDEOS = 2
CLIP_LIST = "clips.txt"


def train(output: str | Path, run: str | Path, options: TrainOptions) -> Path:
    """Train, or resume from the run's latest checkpoint. Gives the last checkpoint's folder.

    On SIGTERM or Ctrl-C it saves, and then raises KeyboardInterrupt.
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
            clips = resumed_clips(output, sampling, options, step_folder(run, step))
        else:
            clips = new_clips(output, sampling, options, start)
        if fabric.is_global_zero:
            fabric.barrier()
        data = clips.samples.outputs[0].output.root
        fingerprint = clips_fingerprint(clips.samples.clips())
        if fabric.broadcast(fingerprint) != fingerprint:
            raise InputError(f"{output}: changed while the run's processes opened it; start again")
        plan = Plan(model, recipe, start, str(data), options.subset, fingerprint)
        plan = replace(plan, excluded=clips.excluded, test_share=clips.test_share)
        if step:
            plan.check_resumes(step_folder(run, step))
        for note in clips.notes:
            fabric.print(note)
        if fabric.is_global_zero:
            _list_clips(run, clips.footage.own_ids())
        if step < recipe.steps:
            step = _train(fabric, run, plan, clips, step, options)
        fabric.print(f"Step {step} is saved in {step_folder(run, step)}", flush=True)
    # Lightning takes any other process's failure for a crash, and kills the first.
    if step < recipe.steps and fabric.is_global_zero:
        raise KeyboardInterrupt
    return step_folder(run, step)


def _train(
    fabric: Fabric,
    run: Path,
    plan: Plan,
    clips: RunClips,
    step: int,
    options: TrainOptions,
) -> int:
    recipe, samples = plan.recipe, clips.samples
    learner = _learner(run, plan, step, options)
    optimisation = Optimisation(fabric, learner.model, recipe)
    saver = Saver(fabric, run, plan, clips.footage, learner, optimisation, options.keep)
    if step:
        saver.restore(step)
    left_out = "".join(f", {number} {why}" for why, number in samples.left_out.items())
    if lacking := lacking_depth(samples.clips(), plan.model):
        left_out += f"; {lacking} of those used have no depth"
    learning = sum(each.numel() for each in learner.model.parameters() if each.requires_grad)
    fabric.print(
        f"Training {learning:,} parameters from step {step} on {fabric.world_size} x "
        f"{fabric.device.type}. Clips: {len(samples)} used{left_out}.",
        flush=True,
    )
    previewed = [Draw(position, 0) for position in range(min(PREVIEW_VIDEOS, len(samples)))]
    preview, cache = load_batch(samples, previewed, plan.model), None
    if recipe.cache_latents:
        assert isinstance(learner.model, VideoDiffusion)
        folder = options.latent_folder or run / "latents"
        cache = _filled_cache(fabric, folder, learner.model, samples)
        samples = without_pixels(samples)

    share = recipe.batch_size // fabric.world_size
    size = max(size for size in range(1, recipe.micro_batch + 1) if share % size == 0)
    place = fabric.global_rank, fabric.world_size
    draws = deal_draws(samples, recipe.seed, step * recipe.batch_size, size, *place)
    with closing(read_ahead(samples, draws, plan.model, cache, options.loaders)) as batches:
        shares = (list(islice(batches, share // size)) for _ in count())
        return take_steps(saver, shares, step, preview, options)


def _learner(run: Path, plan: Plan, step: int, options: TrainOptions) -> Learner:
    if step:
        learner = load_learner(step_folder(run, step) / MODEL_FILE, lasting_name(options.weights))
    else:
        learner = new_learner(options, plan.model, plan.recipe.seed)
    learner.model.checkpoint_gradients(plan.recipe.checkpoint_gradients)
    for name, part in learner.model.parts().items():
        part.train(name in plan.model.trained_parts)
    return learner


def _filled_cache(
    fabric: Fabric, folder: Path, model: VideoDiffusion, samples: TrainingSamples
) -> LatentCache:
    cache = LatentCache(folder, model.autoencoder, model.settings.frame_size)
    own = range(fabric.global_rank, len(samples), fabric.world_size)
    for position in track(own, "Caching latents", disable=not fabric.is_global_zero):
        if (clip := samples.clip(position)) not in cache:
            cache.add(clip)
    fabric.barrier()
    return cache


def _list_clips(run: Path, ids: list[str]) -> None:
    with writing_whole(run / CLIP_LIST) as partial:
        partial.write_text("".join(f"{clip_id}\n" for clip_id in ids), encoding="utf-8")
