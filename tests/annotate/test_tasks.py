import asyncio
import importlib
import operator
import time

import pytest

from annotate.execution.failures import TaskError
from annotate.execution.guard import Step, guarded
from annotate.execution.placement import Slot
from annotate.execution.pool import ModelPool
from annotate.execution.tasks import Tasks, run_to_end
from clipset.formats.reading import find_sources
from tests.annotate.plans import plan
from tests.clipset import videos


@pytest.mark.usefixtures("ray_cluster")
def test_a_library_that_a_worker_lacks_is_named():
    class Foreign:
        def __reduce__(self):
            return importlib.import_module, ("absent_library",)

    with pytest.raises(TaskError, match=r"len could not start .*absent_library"):
        run_to_end(Tasks(60).run(len, Foreign()))


@pytest.mark.usefixtures("ray_cluster")
def test_a_caller_who_leaves_costs_a_pool_no_copy():
    tasks = Tasks(60)
    pool = ModelPool("pause", lambda: time.sleep, [Slot()], tasks, 60)

    async def leave_and_call_again():
        await pool.start()
        first = asyncio.create_task(pool.call(0, operator.call, 0.1))
        await asyncio.sleep(0.01)
        first.cancel()
        await pool.call(0, operator.call, 0)

    try:
        run_to_end(leave_and_call_again())
    finally:
        pool.stop()
    assert tasks.seconds["call"] >= 0.1


def test_the_time_limit_is_not_one_on_the_length_of_a_video(tmp_path, monkeypatch):
    limits = []
    monkeypatch.setattr("signal.setitimer", lambda _, seconds: limits.append(seconds))
    (source,) = find_sources(videos.write_numbered(tmp_path / "a.mp4", 20))
    _, error, _ = guarded(Step("plan", plan, (source,), 7))
    assert error is None
    assert limits.count(7) > 20


def test_no_task_outlives_its_run():
    async def leave_one():
        return asyncio.create_task(asyncio.Event().wait())

    assert run_to_end(leave_one()).cancelled()
