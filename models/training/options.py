"""The options of `c2v train`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clipset.errors import InputError
from clipset.support.options import require_at_least

Precision = Literal["32-true", "16-mixed", "bf16-mixed"]
ContextFrom = Literal["anywhere", "after", "next", "furthest", "outside", "covering"]
# Only some model families take these.
FAMILY_OPTIONS = (
    "cache_latents", "latent_folder", "weights", "mvsplat",
    "context", "context_from", "drop_unrelated",
)  # fmt: skip


@dataclass(frozen=True)
class TrainOptions:
    """An option that is left at None takes the preset's value."""

    model: str
    """A model's name, such as cami2v, implicit, explicit or 3dim, or a JSON file of settings."""
    preset: Literal["thesis", "tiny", "sharp", "miniature"] = "thesis"
    """The size of a named model, and the recipe for training it."""
    start: str | None = None
    """A published model's name, a run or checkpoint of c2v train, or scratch."""
    weights: str | None = None
    """A hub id or path for the published start; from scratch, for the autoencoder."""
    mvsplat: Path | None = None
    """For explicit-mvsplat: MVSplat's re10k.ckpt. The run's checkpoints keep a copy."""
    parts: tuple[str, ...] | None = None
    """The parts that learn, such as unet, camera, query_transformer and visual_stream."""
    subset: str | None = None
    """Only the clips of this subset from `c2v curate`."""
    exclude: Path | None = None
    """Clips to leave out: a saved split (.json), or a text file of ids or video names."""
    test_share: float | None = None
    """Of an undivided dataset, the share of videos to hold out: by default 0.1. 0 trains on all."""

    steps: int | None = None
    """The step at which to stop. Raise it to go on with a finished run."""
    batch_size: int | None = None
    """Videos in a step, over all processes."""
    micro_batch: int | None = None
    """The most videos in one pass on one device. Gradients accumulate up to the batch size."""
    learning_rate: float | None = None
    """The peak learning rate of AdamW."""
    seed: int | None = None
    """Decides the first weights, the order of the clips and the noise."""
    stride: tuple[int, int] | None = None
    """The smallest and the largest step, in frames of the clip, between a video's frames."""
    context: tuple[int, int] | None = None
    """The least and the most context views."""
    context_from: ContextFrom | None = None
    """Where in the clip the context lies. `covering` takes the views that see most of the video."""
    drop_unrelated: bool | None = None
    """Draw other context in place of views that see none of the video."""
    motion_caption: bool = False
    """End each caption with what the camera does. Generating from the run then does so too."""
    average_decay: float | None = None
    """The decay of the weights' moving average, by default 0.9999. 0 keeps no average."""
    precision: Precision | None = None
    """Float32 throughout, or mixed with float16 or bfloat16."""
    checkpoint_gradients: bool | None = None
    """Save memory by computing layers again in the backward pass."""
    cache_latents: bool | None = None
    """Encode every frame once, before the first step."""
    windows: int | None = None
    """For the sharp preset: how many windows it encodes before the first step, and trains on."""

    latent_folder: Path | None = None
    """Where to cache latents, in place of RUN/latents. Runs may share it."""
    devices: int | None = None
    """How many GPUs, by default all. Without any, how many processes on the CPU."""
    shard_weights: bool = False
    """Divide the weights between the devices, for a model that outgrows one."""
    loaders: int = 4
    """Threads in each process that read samples ahead."""
    save_every: int = 1000
    """Steps between checkpoints."""
    keep: int = 3
    """How many of the latest checkpoints stay. 0 keeps all."""
    sample_every: int = 1000
    """Steps between previews of held-out clips. 0 makes none."""
    validate_every: int = 250
    """Steps between measurements of the loss on held-out clips. 0 makes none."""
    validation_windows: int | None = None
    """How many windows of held-out clips that loss is the mean of: by default 32."""

    def __post_init__(self) -> None:
        require_at_least(self, steps=1, batch_size=1, micro_batch=1, devices=1, loaders=1)
        require_at_least(self, save_every=1, keep=0, sample_every=0, seed=0)
        require_at_least(self, validate_every=0, validation_windows=1, windows=1)
        if self.average_decay is not None and not 0 <= self.average_decay < 1:
            raise InputError(
                f"--average-decay must be at least 0 and below 1, not {self.average_decay}"
            )
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"--learning-rate must be finite and above 0: {self.learning_rate}")
        if self.test_share is not None and not 0 <= self.test_share < 1:
            raise InputError(f"--test-share must be at least 0 and below 1, not {self.test_share}")
        if self.parts is not None and (
            not self.parts or {"autoencoder", "mvsplat"} & {*self.parts}
        ):
            raise InputError(
                "--parts needs at least one part, and the autoencoder cannot learn, nor can mvsplat"
            )
