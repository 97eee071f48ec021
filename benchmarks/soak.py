"""One annotation, killed or interrupted at random moments until it is let finish. Needs Linux.

python -m benchmarks.soak [--rounds 50] [--seed 0]
"""

import random
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.markdown import print_header
from benchmarks.stand_ins import visible_rows, write_clips
from benchmarks.strikes import STRIKES, Driver
from clipset.store.folder import DatasetFolder, read_records
from clipset.store.shards import SHARD_AGE_S
from clipset.support.command import INTERRUPTED, run_command

MAX_LOST_S = 60
NETWORK_S = 0.1
# Short rounds close a shard this often, so that strikes also fall into the closing of one.
SHORT_SHARD_S = 0.3
SHORT_ROUND_S = 1.5
# This share of the strikes comes while Python, Ray or the models are starting.
EARLY_SHARE = 0.3
KILL = "SIGKILL to the driver"


@dataclass(frozen=True)
class Round:
    strike: str
    shard_s: float
    lost_s: float
    """From the finish of the oldest clip that is in no shard to the strike."""
    exit_s: float


class Soak:
    def __init__(self, input: Path, output: Path) -> None:
        self._input, self._output = input, output
        self.rows: dict[str, dict] = {}
        self.start_s = 0.0
        """How long the last run took to its first clip."""

    def round(self, strike: str, shard_s: float, after_s: float, is_early: bool) -> Round:
        """Strike so long after the run's first clip, or if `is_early` after its start."""
        options = "--network-seconds", NETWORK_S, "--shard-seconds", shard_s
        started = time.monotonic()
        with Driver(self._input, self._output, *options) as driver:
            if not is_early:
                driver.wait_for_clips(1)
                self.start_s = time.monotonic() - started
            time.sleep(after_s)
            _require(driver.process.poll() is None, f"the run ended itself:\n{driver.printed()}")
            struck = time.time()
            driver.strike(strike)
            survivors = driver.survivors()
            exit_s, finished = time.time() - struck, driver.finished()
            _require(not survivors, f"{strike} left {survivors} running:\n{driver.printed()}")
            if not is_early and "SIGKILL" not in strike:
                status = driver.process.returncode
                _require(status == INTERRUPTED, f"{strike} gave {status}:\n{driver.printed()}")
        rows = visible_rows(self._output)
        _require(all(rows.get(key) == row for key, row in self.rows.items()), "a row has changed")
        _require(
            not read_records(DatasetFolder(self._output).rejections), f"{strike} rejected a clip"
        )
        self.rows, saved = rows, {row["caption"] for row in rows.values()}
        unsaved = [at for caption, at in finished.items() if caption not in saved]
        lost_s = struck - min([struck, *unsaved])
        _require(lost_s <= MAX_LOST_S, f"{strike} lost {lost_s:.0f} s of finished work")
        return Round(strike, shard_s, lost_s, exit_s)


def finish(input: Path, output: Path) -> dict[str, dict]:
    with Driver(input, output) as driver:
        _require(driver.process.wait() == 0, driver.printed())
    return visible_rows(output)


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"failed: {complaint}")


def main(rounds: int = 50, seed: int = 0, long_round: bool = True) -> None:
    """Check after each strike that all shards are whole, and at the end that no clip differs.

    Args:
        long_round: Make one round a kill at the worst moment under the default settings: just
            before a shard closes. Without it no run lives long enough to lose a minute.
    """
    rng = random.Random(seed)
    clips = round((rounds * SHORT_ROUND_S + long_round * MAX_LOST_S) / NETWORK_S) + 100
    with tempfile.TemporaryDirectory() as name:
        input, output, undisturbed = (Path(name, part) for part in ("in", "out", "undisturbed"))
        write_clips(input, range(clips), footages=clips)
        soak, done = Soak(input, output), []
        for number in range(rounds):
            is_early = number > 0 and rng.random() < EARLY_SHARE
            after_s = rng.uniform(0, soak.start_s if is_early else SHORT_ROUND_S)
            if long_round and number == rounds // 2:
                done.append(soak.round(KILL, SHARD_AGE_S, SHARD_AGE_S - 0.5, False))
            else:
                done.append(soak.round(rng.choice([*STRIKES]), SHORT_SHARD_S, after_s, is_early))
            print(f"{number + 1}/{rounds}: {len(soak.rows)} clips, {done[-1]}", file=sys.stderr)
        rows = finish(input, output)
        _require(len(rows) == clips, f"{len(rows)} of {clips} clips are there")
        _require(rows == finish(input, undisturbed), "the rows differ from an undisturbed run's")
    print_header("Strike", "Shards close after", "Rounds", "Most work lost", "Slowest exit")
    for strike, shard_s in sorted({(each.strike, each.shard_s) for each in done}):
        own = [each for each in done if (each.strike, each.shard_s) == (strike, shard_s)]
        lost_s, exit_s = max(each.lost_s for each in own), max(each.exit_s for each in own)
        print(f"| {strike} | {shard_s:g} s | {len(own)} | {lost_s:.1f} s | {exit_s:.1f} s |")
    print(f"\nAll {clips} clips are there once, and equal to those of an undisturbed run.")


if __name__ == "__main__":
    run_command(main)
