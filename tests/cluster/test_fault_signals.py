"""The command in a process of its own, with its private Ray, ended by signals."""

import signal
import time

import pytest
import ray

import clipset
from annotate.execution.cluster import ray_session
from benchmarks.stand_ins import visible_rows
from benchmarks.strikes import STRIKES, Driver, wait_until
from clipset import InputError
from clipset.support.command import INTERRUPTED
from tests.cluster.faults import CLIPS, run

SLOWLY = "--network-seconds", 0.3


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """One for all strikes, so that each run also resumes from the strike before."""
    return tmp_path_factory.mktemp("struck")


def test_a_killed_driver_leaves_whole_shards_and_no_process(undisturbed, output):
    with Driver(undisturbed.input, output, *SLOWLY, "--shard-seconds", 1) as driver:
        assert wait_until(lambda: visible_rows(output) and any(output.glob("meta/*.partial")))
        with pytest.raises(InputError, match="another run is writing to it"):
            run(undisturbed.input, output)
        assert not ray.is_initialized()
        assert len(driver.processes()) > 5
        driver.strike("SIGKILL to the driver")
        assert not driver.survivors()
    assert 0 < undisturbed.assert_begun_by(output) < CLIPS


def test_sigterm_to_every_process_ends_a_run_whose_ray_is_starting(undisturbed, output):
    with Driver(undisturbed.input, output, *SLOWLY) as driver:
        assert wait_until(lambda: len(driver.processes()) >= 9)  # With the node's two agents.
        time.sleep(0.4)  # The driver is then waiting for the node, outside Python.
        driver.strike("SIGTERM to every process")
        assert not driver.survivors(10), driver.printed()
        assert driver.process.returncode in (-signal.SIGTERM, INTERRUPTED)


@pytest.mark.parametrize(
    "strike", [name for name in STRIKES if "SIGKILL" not in name and "driver" not in name]
)
def test_an_interrupted_run_saves_its_open_shard(undisturbed, output, strike):
    before = len(visible_rows(output))
    with Driver(undisturbed.input, output, *SLOWLY, "--shard-seconds", 3600) as driver:
        driver.wait_for_clips(2)
        early = set(driver.finished())
        driver.wait_for_clips(len(early) + 2)  # By now the early ones have reached the driver.
        assert len(visible_rows(output)) == before
        driver.strike(strike)
        assert not driver.survivors(), driver.printed()
        assert driver.process.returncode == INTERRUPTED, driver.printed()
        assert driver.printed().endswith("interrupted\n")
        assert "Traceback" not in driver.printed()
    assert early <= {row["caption"] for row in visible_rows(output).values()}
    assert before < undisturbed.assert_begun_by(output) < CLIPS
    assert not clipset.open(output).rejected


def test_a_private_ray_works_on_until_sigterm_reaches_the_driver(undisturbed, output):
    """Ray ends a driver whose node has gone, with no chance to save."""
    with Driver(undisturbed.input, output, *SLOWLY, "--shard-seconds", 3600) as driver:
        driver.wait_for_clips(1)
        driver.signal_its_ray(signal.SIGTERM)
        early = set(driver.finished())
        driver.wait_for_clips(len(early) + 3)
        driver.strike("SIGTERM to the driver")
        assert not driver.survivors(), driver.printed()
        assert driver.process.returncode == INTERRUPTED, driver.printed()
        assert driver.printed().endswith("interrupted\n")
        assert "Traceback" not in driver.printed()
    assert early <= {row["caption"] for row in visible_rows(output).values()}
    assert not clipset.open(output).rejected


def test_a_rerun_with_another_worker_count_ends_like_an_undisturbed_run(undisturbed, output):
    before = len(visible_rows(output))
    with ray_session(num_cpus=1):
        summary = run(undisturbed.input, output)
    assert (summary.earlier_clips, summary.clips) == (before, CLIPS - before)
    undisturbed.assert_equalled_by(output)
