"""A SeaweedFS server of our own, for tests and benchmarks. It needs `weed` on PATH."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from botocore.exceptions import BotoCoreError

from clipset.errors import StorageError
from clipset.store.storage import Location, ObjectPath
from clipset.store.storage.store import store_of

ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
READER_KEY = "dummy-reader-key"
"""Goes with the same secret, and may not write."""
LISTER_KEY = "dummy-lister-key"
"""Likewise, and may not read either."""
START_S = 120
SERVICES = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    bucket: ObjectPath


@contextmanager
def local_s3(folder: Path) -> Iterator[Server]:
    """Serve `folder` on loopback, with this process's environment pointing there alone."""
    names = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    (folder / "keys.json").write_text(json.dumps({"identities": [
        _identity(ACCESS_KEY, "Admin", "Read", "List", "Write"),
        _identity(READER_KEY, "Read", "List"),
        _identity(LISTER_KEY, "List"),
    ]}))  # fmt: skip
    command = [
        *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=32"),
        *("-master.peers=none", "-volume.minFreeSpace=0"),
        *("-s3", "-s3.config=keys.json", "-s3.port.iceberg=0"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    environment = _environment(ports["s3.port"])
    with (folder / "log").open("wb") as log, patch.dict(os.environ, environment, clear=True):
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            server = Server(process, ports["s3.port"], ObjectPath("s3", "clips"))
            _wait_for_bucket(server, folder / "log")
            yield server
        finally:
            process.kill()
            process.wait()
            for service in SERVICES:  # No flag moves these.
                port = ports[f"{service}.port.grpc"]
                Path(f"/tmp/seaweedfs-{service}-grpc-{port}.sock").unlink(missing_ok=True)


def upload(source: Path, target: Location) -> None:
    """Copy everything below a local folder."""
    for file in source.rglob("*"):
        if file.is_file():
            (target / file.relative_to(source).as_posix()).write_bytes(file.read_bytes())


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
        return [stack.enter_context(closing(each)).getsockname()[1] for each in sockets]


def _identity(key: str, *actions: str) -> dict[str, object]:
    keys = [{"accessKey": key, "secretKey": SECRET_KEY}]
    return {"name": key, "credentials": keys, "actions": actions}


def _environment(port: int) -> dict[str, str]:
    """Without the user's own keys, files and proxies, and with no look-up of cloud metadata."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "FSSPEC_")) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
    }


def _wait_for_bucket(server: Server, log: Path) -> None:
    deadline, probe = time.monotonic() + START_S, server.bucket / "probe"
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError, BotoCoreError):
            store_of(probe).driver.call_s3("create_bucket", Bucket=probe.bucket)
        with suppress(StorageError):
            probe.write_bytes(b"The first write makes a volume,")
            probe.write_bytes(b"and the second waits until the server has been up for 15 s.")
            return probe.unlink()
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
