"""What the fault tests share: tiny clips, their undisturbed rows, and a fault's moment."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import pytest

import annotate
import clipset
from benchmarks.stand_ins import (
    BACKEND,
    SETTINGS,
    Network,
    stand_in_captioner,
    visible_rows,
    write_clips,
)
from benchmarks.strikes import finish_times, wait_until

CLIPS = 60
# Slow enough that a run is still under way when its fault comes.
PACED = Network(seconds=0.05)


def run(input, output, network=Network(), log=None, **settings):  # noqa: B008
    backend = replace(BACKEND, load=lambda: network)
    with patch("benchmarks.stand_ins.BACKEND", backend), stand_in_captioner(log):
        return annotate.run(input, output, replace(SETTINGS, **settings))


@dataclass(frozen=True)
class Undisturbed:
    input: Path
    output: Path
    rows: dict

    def assert_equalled_by(self, output):
        assert visible_rows(output) == self.rows
        assert not clipset.open(output).rejected
        assert not list(output.glob("meta/*.partial"))

    def assert_begun_by(self, output):
        """Returns how many clips it holds."""
        rows = visible_rows(output)
        assert all(row == self.rows[key] for key, row in rows.items())
        return len(rows)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    write_clips(folder / "in", range(CLIPS))
    assert run(folder / "in", folder / "out").clips == CLIPS
    rows = visible_rows(folder / "out")
    assert len({row["caption"] for row in rows.values()}) == CLIPS
    return Undisturbed(folder / "in", folder / "out", rows)


@contextmanager
def in_mid_run(log, fault, after_clips=8):
    """Calls `fault` once the run within the block has finished so many clips."""
    is_over, finished_then = threading.Event(), []

    def strike():
        wait_until(lambda: len(finish_times(log)) >= after_clips or is_over.is_set())
        if not is_over.is_set():
            fault()
            finished_then.append(len(finish_times(log)))

    thread = threading.Thread(target=strike)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
    assert finished_then and finished_then[0] < CLIPS, "the fault came too late"
