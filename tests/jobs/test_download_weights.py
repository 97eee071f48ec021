"""`c2v download --weights`, against a hub and a file server on loopback."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from clipset.download.weights import fetch_checkpoint
from clipset.errors import InputError
from jobs.cli import main
from tests.annotate.local_server import Reply, serve
from tests.clipset.hub import hub_of

MODELS = {
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": ["config.json", "model.safetensors", "a.onnx"],
    "MuteApo/CamI2V": ["256_cami2v.pt", "256_cameractrl.pt", "256_motionctrl.pt"],
    "facebook/VGGT-1B-Commercial": ["model.pt"],
    "facebook/sam2.1-hiera-tiny": ["config.json", "model.safetensors", "sam2.1_hiera_tiny.pt"],
    "Intel/zoedepth-nyu-kitti": ["config.json", "model.safetensors", "preprocessor_config.json"],
}
LOADERS = """
from annotate.captions import SMOLVLM, fetch_captioner
from annotate.geometry.vggt.checkpoint import find_checkpoint as find_vggt
from annotate.own_layers.segments import SAM
from clipset.support.pretrained import fetch_pretrained
from models.published import PUBLISHED, find_checkpoint

print(*sorted(path.name for path in fetch_captioner(SMOLVLM).iterdir()))
print(find_vggt("facebook/VGGT-1B-Commercial").read_text())
print(*(find_checkpoint(None, *PUBLISHED[name]).read_text() for name in ("cami2v", "motionctrl")))
for name in (SAM, "Intel/zoedepth-nyu-kitti"):
    print(*sorted(path.name for path in fetch_pretrained(name).iterdir()))
"""


def test_the_loaders_then_ask_nothing_of_the_hub(tmp_path):
    names = ["smolvlm", "nvila", "cami2v", "motionctrl", "facebook/VGGT-1B-Commercial"]
    names += ["sam", "Intel/zoedepth-nyu-kitti"]
    with serve(hub_of(MODELS)) as (url, requests):
        kept = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment = kept | {"HF_ENDPOINT": url, "XDG_CACHE_HOME": str(tmp_path)}

        def run(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True)

        filling = run(Path(sys.executable).with_name("c2v"), "download", "--weights", *names)
        requests.clear()
        loading = run(sys.executable, "-c", LOADERS)
    assert filling.returncode == 1
    assert filling.stderr.endswith("error: could not get nvila; the causes are above\n")
    assert f"cami2v: {tmp_path}/huggingface/" in filling.stdout
    assert "HF_TOKEN" in filling.stdout
    assert loading.stdout.splitlines() == [
        "config.json model.safetensors",
        "model.pt",
        "256_cami2v.pt 256_motionctrl.pt",
        "config.json model.safetensors",
        "config.json model.safetensors preprocessor_config.json",
    ]
    assert requests == []


def test_a_file_is_kept_only_if_it_is_a_checkpoint(tmp_path):
    torch.save({"a": torch.ones(2)}, saved := io.BytesIO())
    replies = {"/good": Reply(saved.getvalue()), "/portal": Reply(b"<html>Log in</html>")}
    path = tmp_path / "checkpoints/a.pth"
    with serve(lambda request: replies.get(request.path, Reply(b"", 404))) as (url, requests):
        for name, cause in {"portal": "damaged", "absent": "404"}.items():
            with pytest.raises(InputError, match=f"/{name}: .*{cause}"):
                fetch_checkpoint(f"{url}/{name}", path)
            assert not list(path.parent.iterdir())
        for _ in range(2):
            assert fetch_checkpoint(f"{url}/good", path).read_bytes() == saved.getvalue()
    assert len(requests) == 3


def test_the_help_lists_every_name(capsys):
    with pytest.raises(SystemExit, match="no weights are named vgt") as refusal:
        main(["download", "--weights", "vgt"])
    with pytest.raises(SystemExit):
        main(["download", "--help"])
    shown = capsys.readouterr().out
    assert all(name in shown for name in str(refusal.value).partition("there are ")[2].split(", "))


@pytest.mark.parametrize("arguments", [[], ["poses"], ["poses", "videos", "--weights"]])
def test_it_fetches_either_videos_or_weights(arguments):
    with pytest.raises(SystemExit, match="either POSES and VIDEOS, or --weights"):
        main(["download", *arguments])


def test_a_missing_network_names_its_download_and_its_option(tmp_path):
    from eval.video.checkpoints import I3D

    advice = I3D.how_to_get(tmp_path / "absent.pt")
    assert "`c2v download --weights i3d`" in advice and advice.endswith("--i3d-weights")
