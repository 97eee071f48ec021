"""The subcommands that train models and generate with them."""

from pathlib import Path

from models.generation.options import GenerateOptions
from models.support.extra import require_libraries
from models.training.options import TrainOptions


def train(dataset: str, run: Path, /, training: TrainOptions) -> None:
    """Train a model. Run it again to resume.

    Args:
        dataset: A folder or cloud URL that `c2v annotate` wrote.
        run: The folder for checkpoints, curves and sample videos.
    """
    require_libraries()
    from models.training import job

    job.train(dataset, run, training)


def generate(run_or_checkpoint: str, folder: Path, /, generation: GenerateOptions) -> None:
    """Generate videos, with their targets and cameras. Run it again to resume.

    Args:
        run_or_checkpoint: What `c2v train` wrote, or a published model's name, such as implicit.
        folder: Where generated/, targets/, cameras/, conditioning/ and records/ go.
    """
    require_libraries()
    from models.generation import job

    job.generate(run_or_checkpoint, folder, generation)
