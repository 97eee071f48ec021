"""One node with unlike cards, some of them hidden. Ray is real; CUDA's answers are ours."""

import asyncio
import operator
import os
from functools import partial

import pytest
import ray

from annotate import Settings, captions
from annotate.execution import balance, cards, choice
from annotate.execution.captioning import CaptionService
from annotate.execution.cluster import ray_session
from annotate.execution.placement import GIB
from annotate.execution.pool import ModelPool
from annotate.execution.tasks import Tasks, gather, run_to_end
from tests.cluster.nodes import OBJECT_STORE_BYTES

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture(scope="module", autouse=True)
def node():
    def card_bytes():
        gib = {"0": 80, "1": 2, "2": 24, "GPU-a1": 24, "GPU-b2": 24, "GPU-c3": 16}
        return [gib[name] * GIB for name in os.environ[VISIBLE].split(",")]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(VISIBLE, "GPU-a1,2,1,GPU-b2,GPU-c3")
        patch.setattr(cards, "card_bytes", card_bytes)
        with ray_session(num_cpus=1, num_gpus=5, object_store_memory=OBJECT_STORE_BYTES):
            yield


def test_each_model_gets_cards_that_hold_it_and_the_slower_one_gets_more(monkeypatch, capsys):
    def load_captioner(name):
        import time

        return lambda clips: time.sleep(0.1) or [os.environ[VISIBLE]] * len(clips)

    monkeypatch.setattr(captions, "load_captioner", load_captioner)
    monkeypatch.setattr(balance, "INTERVAL_S", 0.01)
    settings = choice.resolve(Settings())
    assert (settings.geometry, settings.captioner) == ("vggt", captions.NVILA_8B)
    assert "GPUs: 3 of 24 GiB, 1 of 2 GiB, 1 of 16 GiB" in capsys.readouterr().out

    slots, tasks = choice.find_job_slots(settings, True, 100), Tasks(60)
    networks = ModelPool("vggt", lambda: partial(os.getenv, VISIBLE), slots.geometry, tasks, 60)
    service = CaptionService("nvila", slots.captions, tasks, 60)

    async def cards_in_use():
        found = await gather(networks.call(0, operator.call) for _ in range(6))
        captioned = await gather(service(ray.put(0)) for _ in range(24))
        return set(found), set(captioned)

    async def before_and_after():
        await gather(pool.start() for pool in (networks, service.pool))
        before = await cards_in_use()
        # Only the captioner's time passes, however slow this machine is.
        balancing = asyncio.create_task(balance.keep_balanced(networks, service, 4))
        while len(service.pool.slots) < 3:
            assert not balancing.done()
            assert isinstance(await service(ray.put(0)), str)
        balancing.cancel()
        return before, await cards_in_use()

    try:
        before, after = run_to_end(before_and_after())
    finally:
        networks.stop()
        service.pool.stop()
    large = {"GPU-a1", "2", "GPU-b2"}
    assert len(before[1]) == 1
    assert before[1] < large
    assert before[0] == {"GPU-c3"} | large - before[1]
    assert after == ({"GPU-c3"}, large)
