"""How far a run has got: a bar on a terminal, and a line now and then in a log."""

from collections import deque
from datetime import timedelta
from statistics import fmean
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

LINE_INTERVAL_S = 30.0
RECENT_STEPS = 50


class StepProgress:
    def __init__(self, first_step: int, last_step: int) -> None:
        self._last_step, console = last_step, Console()
        columns = BarColumn(16), MofNCompleteColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, disable=not console.is_interactive)
        self._task = self._bar.add_task("starting", total=last_step, completed=first_step)
        self._losses: deque[float] = deque(maxlen=RECENT_STEPS)
        self._last_line = monotonic()
        self._start = first_step, self._last_line
        self._first_step = first_step
        self._bar.start()

    def advance(self, step: int, loss: float) -> None:
        self._losses.append(loss)
        now, (start_step, start_time) = monotonic(), self._start
        # The mean since the start, so that it counts the pauses for saving and validation.
        seconds = (now - start_time) / (step - start_step)
        if step == self._first_step + 1:  # It also compiled kernels and filled the queues.
            self._start = step, now
        left = timedelta(seconds=round(seconds * (self._last_step - step)))
        status = f"loss {fmean(self._losses):.4f}, {seconds:.2f} s a step, {left} left"
        self._bar.update(self._task, completed=step, description=status)
        is_due = now - self._last_line >= LINE_INTERVAL_S or step == self._last_step
        if self._bar.disable and is_due:
            self.note(step, status)
            self._last_line = now

    def note(self, step: int, text: str) -> None:
        """A line that stays, above the bar."""
        print(f"step {step}/{self._last_step}: {text}", flush=True)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
