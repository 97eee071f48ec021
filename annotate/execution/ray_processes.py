"""A private Ray's processes, which outlast SIGTERM and end when the driver ends them.

Slurm sends SIGTERM to every process. Ray ends a driver whose node has gone, so the node must last
until the driver has saved.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from annotate.execution.reaper import children


@contextmanager
def starting_with_sigterm_blocked(ending: ExitStack) -> Iterator[None]:
    """What Ray starts in this block, and what that starts, never gets SIGTERM.

    `ending` kills it all, since Ray forgets the processes of a start that fails or is interrupted.
    """
    if sys.platform != "linux":  # Elsewhere Ray needs SIGTERM to clear up after a killed driver.
        yield
        return

    def start(command: list[str], **options: Any) -> _SigtermBlockedProcess:
        return _SigtermBlockedProcess(ending, command, **options)

    with patch("ray._private.services.ConsolePopen", start):
        yield


class _SigtermBlockedProcess(subprocess.Popen[bytes]):
    pid = 0

    def __init__(
        self,
        ending: ExitStack,
        command: list[str],
        preexec_fn: Callable[[], object],
        **options: Any,
    ) -> None:
        def prepare() -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            preexec_fn()

        ending.callback(self.terminate)  # First, as Ctrl-C may come just after the fork.
        super().__init__(command, preexec_fn=prepare, **options)

    def terminate(self) -> None:
        """With its children: a killed node would leave its agents and workers behind."""
        if not self.pid or self.poll() is not None:
            return
        try:
            self.send_signal(signal.SIGSTOP)  # So that it starts no more of them.
            with suppress(ChildProcessError):
                os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            for thread in Path(f"/proc/{self.pid}/task").glob("*"):
                for number in children(str(thread)):
                    with suppress(ProcessLookupError):
                        os.kill(int(number), signal.SIGKILL)
        finally:
            self.kill()
        self.wait()
