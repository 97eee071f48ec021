import os
import pathlib
import subprocess
import sys

import pytest
import torch

from clipset.errors import InputError
from clipset.support.weights import check_tensors, fetch_weights, read_checkpoint
from tests.annotate.local_server import serve
from tests.clipset.hub import COMMIT, hub_of

FILES = ["config.json", "model.safetensors", "model.pt", "onnx/model.safetensors"]
hub = hub_of({"owner/model": FILES})


def start_fetch(name, url, home):
    program = (
        "from clipset.support.weights import fetch_weights;"
        f"print(fetch_weights({name!r}, ['*.bin', '*.safetensors', '*.pt'], beside=['*.json']))"
    )
    kept = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env=kept | {"HF_ENDPOINT": url, "HF_HOME": str(home), "HF_HUB_DISABLE_TELEMETRY": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_processes_share_one_download_of_the_needed_files(tmp_path):
    with serve(hub) as (url, requests):
        processes = [start_fetch("owner/model", url, tmp_path) for _ in range(3)]
        (folder,) = {process.communicate()[0].strip() for process in processes}
        downloads = [r.path for r in requests if r.method == "GET" and "/resolve/" in r.path]
        requests.clear()
        assert start_fetch("owner/model", url, tmp_path).communicate()[0].strip() == folder
    assert sorted(path.rpartition(f"{COMMIT}/")[2] for path in downloads) == FILES[:2]
    assert pathlib.Path(folder, "model.safetensors").read_text() == "model.safetensors"
    assert requests == []


def test_a_refusal_says_where_to_get_the_weights(tmp_path):
    with serve(hub) as (url, _):
        last_line = start_fetch("owner/gated", url, tmp_path).communicate()[1].splitlines()[-1]
    assert "InputError: owner/gated" in last_line
    assert "https://huggingface.co/owner/gated" in last_line
    assert "HF_TOKEN" in last_line


@pytest.mark.parametrize("name", ["", "model.pt", "weights/model.pt", "/no/such", "./a", "a/b/c"])
def test_a_mistyped_path_is_not_asked_of_the_hub(name):
    with pytest.raises(InputError, match="no such file or folder"):
        fetch_weights(name)


def test_a_local_path_is_taken_as_it_is(tmp_path):
    assert fetch_weights(str(tmp_path)) == tmp_path


@pytest.mark.parametrize("is_zip", [True, False])
def test_reads_both_of_torchs_formats(tmp_path, is_zip):
    torch.save({"a": torch.arange(3)}, tmp_path / "a.pt", _use_new_zipfile_serialization=is_zip)
    assert read_checkpoint(tmp_path / "a.pt")["a"].tolist() == [0, 1, 2]


def test_reads_the_model_out_of_a_training_checkpoint(tmp_path):
    torch.save({"step": 7, "module": {"state_dict": {"a": torch.ones(1)}}}, tmp_path / "a.pt")
    assert list(read_checkpoint(tmp_path / "a.pt")) == ["a"]


def test_a_checkpoints_code_is_not_run(tmp_path):
    class LeavesAMark:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "mark"),)

    torch.save({"a": LeavesAMark()}, tmp_path / "a.pt")
    with pytest.raises(InputError, match=r"a\.pt: damaged, or more than plain tensors"):
        read_checkpoint(tmp_path / "a.pt")
    assert not (tmp_path / "mark").exists()


def test_every_kind_of_misfit_is_named():
    message = r"1 missing \(c\); 1 unexpected \(b\); 1 of the wrong shape \(a \(2,\), not \(3,\)\)"
    with pytest.raises(InputError, match=message):
        check_tensors({"a": (2,), "b": (1,)}, {"a": (3,), "c": (1,)}, pathlib.Path("x.pt"))
