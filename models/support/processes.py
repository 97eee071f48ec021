"""A process for each device: started here, or by `srun` or `torchrun`."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.fabric.strategies import DDPStrategy
from torch import distributed

from clipset.errors import InputError

LOOPBACK = "127.0.0.1"
# A process that has done its share of the latents or the videos waits this long for the others.
BARRIER_TIMEOUT = timedelta(hours=6)


@contextmanager
def processes(devices: int | None, precision: Any = "32-true") -> Iterator[Fabric]:
    """`devices` counts GPUs, by default all; without any, processes on the CPU, by default one.

    Further processes run this one's command line again, as far as this call, and join it.
    """
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    gpus = torch.cuda.device_count()
    nodes, devices, environment = _layout(devices or max(gpus, 1))
    if 0 < gpus < devices:
        raise InputError(f"{devices} processes on a machine need as many GPUs, and it shows {gpus}")
    strategy = _Strategy(timeout=BARRIER_TIMEOUT) if nodes * devices > 1 else None
    fabric = Fabric(
        accelerator="cuda" if gpus else "cpu",
        strategy=strategy or "auto",
        devices=devices,
        num_nodes=nodes,
        precision=precision,
        plugins=environment,
    )
    children = getattr(fabric.strategy.launcher, "procs", [])
    try:
        fabric.launch()
        yield fabric
        fabric.barrier()
    except BaseException:
        for child in children:
            child.kill()
        raise
    if strategy:
        distributed.destroy_process_group()
    for child in children:
        child.wait()


def _layout(devices: int) -> tuple[int, int, LightningEnvironment | None]:
    """The number of machines, of processes on each, and how they meet unless a launcher says.

    A launcher's word comes first, but a task that is alone on its node starts the others there.
    Left to look for a launcher, Lightning would load MPI, which crashes where only mpi4py is there.
    """
    if TorchElasticEnvironment.detect():
        tasks, local = int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"])
        return tasks // local, local, None
    if not SLURMEnvironment.detect() or (tasks := int(os.environ["SLURM_NTASKS"])) == 1:
        return 1, devices, LightningEnvironment()
    nodes = int(os.environ["SLURM_NNODES"])
    if os.environ.get("SLURM_NTASKS_PER_NODE") != f"{tasks / nodes:g}":
        raise InputError("srun: give --ntasks-per-node, the GPUs of a node, in place of --ntasks")
    if tasks > nodes:
        return nodes, tasks // nodes, None
    slurm = SLURMEnvironment()
    os.environ.update(
        MASTER_ADDR=slurm.main_address,
        MASTER_PORT=str(slurm.main_port),
        NODE_RANK=str(slurm.node_rank()),
    )
    return nodes, devices, LightningEnvironment()


class _Strategy(DDPStrategy):
    """On one machine the processes meet on loopback. Torch would listen on every address."""

    def setup_environment(self) -> None:
        if self.num_nodes == 1 and not TorchElasticEnvironment.detect():
            self._meet_on_loopback()
        super().setup_environment()

    def _meet_on_loopback(self) -> None:
        assert self.cluster_environment is not None
        port, size, rank = self.cluster_environment.main_port, self.num_processes, self.local_rank
        listener = socket.create_server((LOOPBACK, port)).detach() if rank == 0 else None
        store = distributed.TCPStore(LOOPBACK, port, size, rank == 0, master_listen_fd=listener)
        join_on_loopback(self.root_device, store, rank, size)


def join_on_loopback(device: torch.device, store: distributed.Store, rank: int, size: int) -> None:
    interface = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = interface
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=BARRIER_TIMEOUT
    )
