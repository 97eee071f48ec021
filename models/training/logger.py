"""What a run shows of itself: its progress, TensorBoard's curves, and sample videos."""

import io
import time
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter

from models.support.video_files import FRAME_INTERVAL_US, write_frames
from models.training.progress import StepProgress


class TrainingLogger:
    def __init__(self, run: Path, first_step: int, last_step: int) -> None:
        self._run = run
        # TensorBoard reads a run's files by name, which puts them in order only to the second.
        if any((run / "logs").glob(f"*.tfevents.{int(time.time())}.*")):
            time.sleep(1)
        # What a killed run logged after its last checkpoint is about to happen again.
        self._writer = SummaryWriter(str(run / "logs"), purge_step=first_step + 1)
        self._progress = StepProgress(first_step, last_step)

    def record(self, step: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)
        self._progress.advance(step, figures["loss"])

    def record_validation(self, step: int, loss: float) -> None:
        self._writer.add_scalar("validation_loss", loss, step)
        self._progress.note(step, f"validation loss {loss:.4f}")

    def show(self, step: int, frames: UInt8[np.ndarray, "frame height width 3"]) -> None:
        write_frames(self._run / "samples" / f"step-{step:08d}.mp4", frames)
        # TensorBoard plays GIFs. Torch's `add_video` makes one only with an outdated moviepy.
        first, *others = map(Image.fromarray, frames)
        gif, milliseconds = io.BytesIO(), FRAME_INTERVAL_US // 1000
        first.save(gif, "GIF", append_images=others, duration=milliseconds, loop=0, save_all=True)
        image = Summary.Image(
            height=first.height, width=first.width, encoded_image_string=gif.getvalue()
        )
        assert self._writer.file_writer is not None
        summary = Summary(value=[Summary.Value(tag="samples", image=image)])
        self._writer.file_writer.add_summary(summary, step)

    def close(self) -> None:
        self._progress.close()
        self._writer.close()
