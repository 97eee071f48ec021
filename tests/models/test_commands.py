"""The whole chain, and the commands as several processes that meet on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

import annotate
from clipset import InputError
from clipset.room import render_tour
from clipset.video import read_video
from eval.video_metrics import evaluate_videos
from jobs.cli import main
from models.checkpoint import saved_steps, step_folder
from models.generation.job import generate
from models.generation.options import GenerateOptions
from models.support.processes import _layout, processes
from models.training.job import train
from models.training.optimisation import Optimisation
from tests.models.runs import FRAMES, assert_same_model, contents, on_pass, validation_losses

C2V = Path(sys.executable).with_name("c2v")
ALONE = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
SECOND_TASK = """
import json, os, sys
from jobs.cli import main

for environment, *arguments in map(json.loads, sys.stdin):
    os.environ.update(environment)
    main(arguments)
"""


def start(*arguments):
    return subprocess.Popen([C2V, *map(str, arguments)], env=os.environ | ALONE)


@pytest.fixture
def c2v():
    handler = signal.getsignal(signal.SIGTERM)
    yield lambda *arguments: main(list(map(str, arguments)))
    signal.signal(signal.SIGTERM, handler)


def test_from_a_video_to_scores(ray_cluster, c2v, training, tmp_path):
    render_tour(7, 12, 96, 128, fps=10).save(tmp_path / "in", "room")
    annotate.run(tmp_path / "in", tmp_path / "data", annotate.Settings(captioner="none"))
    model = "--model", training.model, "--weights", training.weights
    c2v("train", tmp_path / "data", tmp_path / "run", *model, "--preset", "tiny", "--steps", 2)
    c2v("generate", tmp_path / "run", tmp_path / "out", "--steps", 3)
    report = evaluate_videos(tmp_path / "out/generated", tmp_path / "out/targets")
    assert report["per_video"]["room"]["frames"] == FRAMES
    assert 3 < report["psnr"] < 30
    assert json.loads((tmp_path / "out/settings.json").read_text())["sampling"]["steps"] == 3


def test_missing_libraries_are_named_in_one_line(c2v, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightning", None)
    with pytest.raises(SystemExit, match=r"^error: lightning: not installed; .*\[models\]$"):
        c2v("train", "data", "run", "--model", "implicit")


def test_two_processes_stop_together_and_learn_what_one_does(data, training, tmp_path):
    two, one = tmp_path / "two", tmp_path / "one"
    options = """--preset tiny --steps 1000 --batch-size 2 --learning-rate 0.01 --context 0 2
        --save-every 2 --devices 2"""
    model = "--model", training.model, "--weights", training.weights
    with start("train", data, two, *model, *options.split()) as process:
        try:
            while not saved_steps(two):
                assert process.poll() is None
                time.sleep(0.02)
            ranks = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
            sockets = [each for rank in ranks for each in rank.net_connections()]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert not any(rank.is_running() for rank in ranks)
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    step = saved_steps(two)[-1]
    assert len(list(step_folder(two, step).glob("optimizer-*"))) == 2

    alone = replace(training, preset="tiny", steps=1000, batch_size=2)
    for folder, passes in ((one, 2 * step + 2), (two, 2)):
        with pytest.MonkeyPatch.context() as patches:
            on_pass(patches, passes, lambda loss: signal.raise_signal(signal.SIGTERM) or loss)
            with pytest.raises(KeyboardInterrupt):
                train(data, folder, alone)
        assert saved_steps(folder)[-1] == step + 1
    assert_same_model(one, two)


def srun_task(rank, port, **more):
    sizes = {"NTASKS": 2, "NNODES": 1, "NODEID": 0, "PROCID": rank, "LOCALID": rank} | more
    slurm = {f"SLURM_{name}": str(value) for name, value in sizes.items()}
    return slurm | {"SLURM_JOB_NAME": "job", "MASTER_PORT": str(port)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def second_task():
    """One process for all the tests, since its imports take longer than their commands."""
    command = [sys.executable, "-c", SECOND_TASK]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, text=True, env=os.environ | ALONE
    ) as task:
        yield task
        task.kill()


@pytest.fixture
def srun(c2v, second_task):
    """Runs a command as two tasks, of which this process is the first."""

    def run(*arguments):
        port = free_port()
        first, second = (srun_task(rank, port, NTASKS_PER_NODE=2) for rank in (0, 1))
        print(json.dumps([second, *map(str, arguments)]), file=second_task.stdin, flush=True)
        with patch.dict(os.environ, first):
            c2v(*arguments)

    return run


def assert_close_checkpoints(first, second):
    for pattern in ("model.*", "unaveraged.*", "optimizer-*"):
        found, expected = (
            {name: x for file in folder.glob(pattern) for name, x in load_file(file).items()}
            for folder in (first, second)
        )
        assert expected
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def test_sharded_weights_learn_what_whole_ones_do(srun, data, training, run, tmp_path, capsys):
    sharded, whole = tmp_path / "sharded", tmp_path / "whole"
    shutil.copytree(step_folder(run, 2), step_folder(sharded, 2))
    options = """--preset miniature --steps 4 --learning-rate 0.01 --context 0 2 --save-every 1
        --cache-latents True --validation-windows 3 --shard-weights"""
    paths = "--model", training.model, "--latent-folder", training.latent_folder
    shares, update = set(), Optimisation.update

    def watched(optimisation, *arguments):
        learning = [*optimisation.placement.root.model.unet.parameters()]
        held = sum(each.to_local().untyped_storage().nbytes() for each in learning)
        shares.add(round(held / sum(each.nbytes for each in learning), 1))
        return update(optimisation, *arguments)

    with patch.object(Optimisation, "update", watched):
        srun("train", data, sharded, *paths, *options.split())
    assert shares == {0.5}
    assert "from step 2 on 2 x cpu, sharded" in capsys.readouterr().out
    assert_close_checkpoints(step_folder(sharded, 4), step_folder(run, 4))
    assert validation_losses(sharded)[4] == pytest.approx(validation_losses(run)[4], rel=1e-5)
    found, expected = (read_video(each / "samples/step-00000004.mp4") for each in (sharded, run))
    assert np.abs(found.astype(int) - expected).mean() < 1

    shutil.copytree(step_folder(sharded, 3), step_folder(whole, 3))
    assert_close_checkpoints(train(data, whole, training), step_folder(run, 4))


def test_a_single_task_of_srun_starts_a_process_for_each_device(tmp_path, monkeypatch):
    script = tmp_path / "second.py"
    script.write_text(
        "from models.support.processes import processes\n"
        "with processes(2) as fabric:\n"
        "    fabric.broadcast(fabric.global_rank, src=1)\n"
    )
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None)
    # Lightning would watch its processes from a thread that ends this one if they fail.
    launcher = "lightning.fabric.strategies.launchers.subprocess_script"
    monkeypatch.setattr(f"{launcher}._launch_process_observer", lambda _: None)
    with patch.dict(os.environ, srun_task(0, free_port(), NTASKS=1)), processes(2) as fabric:
        assert (fabric.world_size, fabric.broadcast(None, src=1)) == (2, 1)


def test_mpi_is_not_loaded(monkeypatch):
    def no_library():
        raise RuntimeError("cannot load MPI library")

    monkeypatch.setattr("lightning.fabric.connector.MPIEnvironment.detect", no_library)
    with processes(1) as fabric:
        assert fabric.world_size == 1


def test_a_task_that_is_alone_on_its_node_leads_the_processes_there():
    slurm = srun_task(1, 1234, NNODES=2, NODEID=1, LOCALID=0, NTASKS_PER_NODE=1, NODELIST="n[3-4]")
    with patch.dict(os.environ, slurm):
        nodes, devices, environment = _layout(8)
        place = environment.main_address, environment.main_port, environment.node_rank()
        assert (nodes, devices, *place) == (2, 8, "n3", 1234, 1)
        assert not environment.creates_processes_externally


def test_the_tasks_of_srun_share_the_videos(srun, run, tmp_path, capsys):
    port = free_port()
    with patch.dict(os.environ, srun_task(0, port)), pytest.raises(InputError, match="per-node"):
        generate(run, tmp_path / "two", GenerateOptions())

    srun("generate", run, tmp_path / "two")
    assert "1/1 " in capsys.readouterr().out
    generate(run, tmp_path / "one", GenerateOptions())
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
