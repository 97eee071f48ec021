"""The steps of a run, with its saving, its validation, its previews and its stopping."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import torch

from clipset.errors import InputError
from models.support.memory import advising_on_memory
from models.training.batches import SeededBatch
from models.training.logger import TrainingLogger
from models.training.options import TrainOptions
from models.training.saving import Checkpointer
from models.training.stopping import stop_requests
from models.training.validation import Preview, Validation


def take_steps(
    checkpointer: Checkpointer,
    shares: Iterator[list[SeededBatch]],
    step: int,
    validation: Validation | None,
    preview: Preview | None,
    options: TrainOptions,
) -> int:
    """Go on from `step`, until the last or a signal. Gives the step at which it saved."""
    fabric, last_step = checkpointer.fabric, checkpointer.config.recipe.steps
    optimisation = checkpointer.optimisation

    def is_due(every: int) -> bool:
        return step == last_step or step % every == 0

    with ExitStack() as stack:
        stop = stack.enter_context(stop_requests())
        logger = None
        if fabric.is_global_zero:
            logger = stack.enter_context(closing(TrainingLogger(checkpointer.run, step, last_step)))
        saved_step = step
        while step < last_step:
            share = _next_share(checkpointer, shares, step if step > saved_step else None)
            figures = optimisation.update(step, share)
            step += 1
            # A signal may reach one process alone, and all must stop at the same step.
            own = torch.tensor([figures["loss"], stop.is_set()], device=fabric.device)
            figures["loss"], stopping = fabric.strategy.all_reduce(own).tolist()
            if logger:
                logger.record(step, figures)
            if stopping or is_due(options.save_every):
                checkpointer.save(step)
                saved_step = step
            if stopping:
                break
            if validation and is_due(options.validate_every):
                with optimisation.average.applied():
                    loss = validation.loss()
                if logger:
                    logger.record_validation(step, loss)
            if preview and is_due(options.sample_every):
                advice = advising_on_memory("for a sample", ["--sample-every 0"])
                with optimisation.average.applied(), advice:
                    frames = preview.frames()
                if logger:
                    logger.show(step, frames)
    return step


def _next_share(
    checkpointer: Checkpointer, shares: Iterator[list[SeededBatch]], unsaved_step: int | None
) -> list[SeededBatch]:
    """If any process fails to load its share, all save together and then raise."""
    fabric, share, failure = checkpointer.fabric, [], None
    try:
        share = next(shares)
    except Exception as error:
        failure = error
    own = torch.tensor(-1 if failure is None else fabric.global_rank, device=fabric.device)
    failed_rank = int(fabric.strategy.all_reduce(own, reduce_op="max"))
    if failed_rank < 0:
        return share
    if unsaved_step:
        checkpointer.save(unsaved_step)
        fabric.print(f"Loading failed, so step {unsaved_step} was saved", flush=True)
    fabric.barrier()
    cause = fabric.broadcast(str(failure), src=failed_rank)
    raise failure or InputError(f"process {failed_rank}: {cause}")
