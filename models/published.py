"""Where the published weights are. It imports no torch, so that they can be fetched without."""

from pathlib import Path

from clipset.errors import InputError
from clipset.support.weights import fetch_weights

# Each model's Hugging Face id, and the file in it.
PUBLISHED = {
    "dynamicrafter": ("Doubiiu/DynamiCrafter", "model.ckpt"),
    "motionctrl": ("MuteApo/CamI2V", "256_motionctrl.pt"),
    "cameractrl": ("MuteApo/CamI2V", "256_cameractrl.pt"),
    "cami2v": ("MuteApo/CamI2V", "256_cami2v.pt"),
    "implicit": ("LDenninger/CamContextI2V", "*.pt"),
}
AUTOENCODER = ("stabilityai/sd-vae-ft-mse", "diffusion_pytorch_model.safetensors")


def find_checkpoint(weights: str | Path | None, hub_id: str, pattern: str) -> Path:
    """The one file named `pattern`, from `weights` or else from `hub_id`."""
    advice = f"Get it from https://huggingface.co/{hub_id} and give its path"
    try:
        path = fetch_weights(weights or hub_id, [pattern])
    except InputError as error:
        if advice in str(error):
            raise
        raise InputError(f"{error}. {advice}") from error
    files = sorted(path.glob(pattern)) if path.is_dir() else [path]
    if len(files) != 1:
        raise InputError(f"{path}: expected one file named {pattern}, not {len(files)}. {advice}")
    return files[0]


def absolute_if_local(weights: str | None) -> str | None:
    """A hub id as it is, and a path in a form that holds in any working folder."""
    path = Path(weights or "").expanduser()
    return str(path.absolute()) if weights and path.exists() else weights
