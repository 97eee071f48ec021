"""A cluster that was started without S3's address and keys, which only the driver has."""

import os
from pathlib import Path
from unittest.mock import patch

import ray

import clipset
from annotate.execution.cluster import ray_session
from benchmarks.local_s3 import SECRET_KEY, upload
from benchmarks.stand_ins import write_clips
from tests.cluster.faults import run


def test_the_drivers_keys_reach_the_workers_and_none_of_rays_logs(bucket, tmp_path, monkeypatch):
    write_clips(tmp_path, range(2))
    upload(tmp_path, bucket / "in")
    assert not ray.is_initialized()
    monkeypatch.setattr("annotate.execution.failures.PAUSES_S", ())
    wrong = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_SECRET_ACCESS_KEY": "another"}
    right = {name: os.environ[name] for name in wrong}
    with patch.dict(os.environ, wrong), ray_session(num_cpus=1), patch.dict(os.environ, right):
        run(str(bucket / "in"), str(bucket / "out"), captioner="none")
        session = Path(ray._private.worker._global_node.get_session_dir_path())
    assert len(clipset.open(bucket / "out")) == 2
    logs = [file.read_bytes() for file in session.rglob("*") if file.is_file()]
    assert logs and not any(SECRET_KEY.encode() in log for log in logs)
