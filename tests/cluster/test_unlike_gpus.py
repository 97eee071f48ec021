"""One node with unlike cards, some of them hidden. Ray is real; CUDA's answers are ours."""

import asyncio
import operator
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import ray

import annotate
import clipset
from annotate import Settings, captions
from annotate.execution import balance, captioning, cards, choice, runner
from annotate.execution.captioning import CaptionService
from annotate.execution.clip_flow import ClipFlow
from annotate.execution.cluster import ray_session
from annotate.execution.placement import GIB
from annotate.execution.pool import ModelPool
from annotate.execution.tasks import Tasks, gather, run_to_end
from annotate.geometry import vggt
from annotate.geometry.interface import Geometry
from clipset.cameras import pinhole, rigid
from clipset.room import render_tour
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


def test_a_job_loses_no_clip_while_its_gpus_are_moved(tmp_path, monkeypatch, capsys):
    count, held_back, begun, pools = 16, 4, [], []
    run_clip = ClipFlow.run

    def network(prepared, intrinsics):
        cameras = rigid(np.eye(3), np.arange(len(prepared))[:, None] * [0.01, 0, 0])
        ones = np.ones((len(prepared), 8, 16), np.float32)
        return Geometry(cameras, pinhole(np.ones(len(prepared)), 2.0), 3 * ones, ones)

    def caption(captioner, *clips):
        return [f"{os.environ[VISIBLE]}."] * len(clips), 1e6

    def balance_after_two_clips(networks, service, clips_in_flight):
        pools.extend([networks, service.pool])
        return balance.keep_balanced(networks, service, 1)

    async def run_last_clips_after_the_move(*arguments):
        begun.append(None)
        if len(begun) > count - held_back:
            async with asyncio.timeout(120):
                while len(pools[1].slots) < 3:
                    await asyncio.sleep(0.05)
        return await run_clip(*arguments)

    monkeypatch.setattr(vggt, "BACKEND", replace(vggt.BACKEND, load=lambda weights: network))
    monkeypatch.setattr(captions, "load_captioner", lambda name: None)
    monkeypatch.setattr(captioning, "caption", caption)
    monkeypatch.setattr(balance, "INTERVAL_S", 0.01)
    monkeypatch.setattr(runner, "keep_balanced", balance_after_two_clips)
    monkeypatch.setattr(ClipFlow, "run", run_last_clips_after_the_move)
    for seed in range(count):
        render_tour(seed, 3, 32, 128).save(tmp_path / "input", f"clip{seed}")
    annotate.run(tmp_path / "input", tmp_path / "out", Settings(refine=False, self_check=False))

    assert "Moving 2 of the GPUs from vggt to" in capsys.readouterr().out
    assert [len(pool.slots) for pool in pools] == [1, 3]
    clips = clipset.open(tmp_path / "out")
    assert (len(clips), len(clips.rejected)) == (count, 0)
    used = {clip.caption for clip in clips}
    assert len(used) > 1
    assert used <= {"GPU-a1.", "2.", "GPU-b2."}
