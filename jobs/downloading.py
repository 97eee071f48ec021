"""The subcommand that fetches videos, or pretrained weights."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from clipset.download.settings import DownloadSettings
from clipset.errors import InputError

if TYPE_CHECKING:
    from clipset.download.weights import Fetch


def download(
    poses: Path | None = None,
    videos: Path | None = None,
    /,
    *,
    weights: list[str] | None = None,
    settings: DownloadSettings,
) -> None:
    """Fetch the videos that RealEstate10K pose files link to, or weights. Run it again to resume.

    Args:
        poses: A pose file, or a folder with pose files below it.
        videos: The folder for the videos. c2v annotate then takes a folder that holds both.
        weights: In place of videos, fetch these models into the cache, or with no name all: vggt,
            nvila, smolvlm, sam, autoencoder, dynamicrafter, motionctrl, cameractrl, cami2v,
            implicit, clip, i3d, alexnet, inception. Any other model of c2v annotate goes by its
            Hugging Face id.
    """
    if weights is None and poses and videos:
        from clipset.download.batch import download_videos

        download_videos(poses, videos, settings)
    elif weights is not None and not poses:
        from clipset.download.weights import download_weights

        download_weights(_chosen(weights))
    else:
        raise InputError("give either POSES and VIDEOS, or --weights")


def _chosen(names: list[str]) -> dict[str, "Fetch"]:
    """Each model is fetched by the function that its loader uses, so the same files are meant."""
    from annotate import captions
    from annotate.geometry.vggt import DEFAULT_WEIGHTS
    from annotate.geometry.vggt.checkpoint import find_checkpoint as find_vggt
    from annotate.own_layers.segments import SAM
    from clipset.download.weights import fetch_checkpoint
    from clipset.support.pretrained import fetch_pretrained
    from eval.dataset import caption_check
    from eval.video.checkpoints import ALEXNET, I3D, INCEPTION
    from models.published import AUTOENCODER, PUBLISHED, find_checkpoint

    on_hub = {"autoencoder": AUTOENCODER, **PUBLISHED}
    at_url = {checkpoint.name: checkpoint for checkpoint in (I3D, ALEXNET, INCEPTION)}
    known: dict[str, Fetch] = {
        "vggt": partial(find_vggt, DEFAULT_WEIGHTS),
        "nvila": partial(captions.fetch_captioner, captions.NVILA_15B),
        "smolvlm": partial(captions.fetch_captioner, captions.SMOLVLM),
        "sam": partial(fetch_pretrained, SAM),
        **{name: partial(find_checkpoint, None, *place) for name, place in on_hub.items()},
        "clip": partial(caption_check.locate_weights, caption_check.LAION_VIT_L),
        **{name: partial(fetch_checkpoint, at.url, at.locate(None)) for name, at in at_url.items()},
    }
    if unknown := [name for name in names if name not in known and "/" not in name]:
        raise InputError(f"no weights are named {unknown[0]}; there are {', '.join(known)}")
    return {
        name: known.get(name)
        or partial(find_vggt if "vggt" in name.lower() else captions.fetch_captioner, name)
        for name in names or known
    }
