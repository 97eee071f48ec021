"""How a model is trained."""

from dataclasses import dataclass, field, replace
from math import prod

from clipset.samples import Sampling
from clipset.samples.windows import ContextStrategy
from models.conditioning import model_sampling
from models.interface import FamilySettings
from models.support.serialising import Serialisable
from models.training.options import Precision


@dataclass(frozen=True)
class Recipe(Serialisable):
    """The defaults are the published recipe's."""

    steps: int = 50_000
    batch_size: int = 64
    micro_batch: int = 2
    learning_rate: float = 1e-4
    rate_shares: dict[str, float] = field(default_factory=dict)
    """By the start of a parameter's name: the share of that rate at which it learns, if not 1."""
    warmup_steps: int = 0
    decay_share: float = 0.0
    """The last part of the run, in which the rate falls linearly to nothing."""
    gradient_clip: float = 0.5
    seed: int = 0
    stride: tuple[int, int] = (1, 10)
    context: tuple[int, int] = (1, 4)
    context_from: ContextStrategy = "anywhere"
    drop_unrelated: bool = False
    precision: Precision = "16-mixed"
    checkpoint_gradients: bool = True
    cache_latents: bool = False
    windows: int | None = None
    """Train on so many windows, encoded once, in place of a fresh one for every sample."""
    average_decay: float = 0.9999
    """The most that a step keeps of the weights' average. The published recipe has 0, for none."""
    validation_windows: int = 32

    def rate_at(self, step: int) -> float:
        """For the update that follows `step` others."""
        rising = (step + 1) / (self.warmup_steps + 1)
        falling = (self.steps - step) / max(1.0, self.decay_share * self.steps)
        return self.learning_rate * min(1.0, rising, falling)

    def rate_share(self, parameter: str) -> float:
        return prod(
            share for start, share in self.rate_shares.items() if parameter.startswith(start)
        )

    def pass_size(self, processes: int) -> int:
        """Videos in one pass: the most that divide a process's share of the batch."""
        share = self.batch_size // processes
        return max(size for size in range(1, self.micro_batch + 1) if share % size == 0)

    def memory_savings(self, processes: int) -> list[str]:
        """The options that would still save memory. A run may resume with any of them."""
        size = self.pass_size(processes)
        is_open = {
            f"--micro-batch {size // 2}": size > 1,
            "--checkpoint-gradients True": not self.checkpoint_gradients,
            "--precision 16-mixed": self.precision == "32-true",
            "more --devices, which share the optimiser's state": processes < self.batch_size,
        }
        return [option for option, helps in is_open.items() if helps]

    def sampling(self, model: FamilySettings) -> Sampling:
        """Return what each training sample of the model holds."""
        return replace(
            model_sampling(model),
            frames=model.needs.training_frames or model.frame_count,
            stride=self.stride,
            context=self.context if model.needs.context else (0, 0),
            context_from=self.context_from,
            drop_unrelated=self.drop_unrelated,
        )
