"""python -m benchmarks.gpu [--only PART...] [--upstream VGGT_CHECKOUT]"""

import os
import sys
import time
from contextlib import ExitStack, redirect_stdout
from itertools import accumulate
from pathlib import Path

from benchmarks.gpu.checks import COLUMNS, Options
from benchmarks.gpu.running import in_own_process, run_part
from benchmarks.markdown import print_header
from clipset.errors import InputError
from clipset.support.command import run_command

# Each is a module here with a function `checks`, and has so many parts of the time. Those that
# draw Gaussians come last, since gsplat takes minutes to compile.
PARTS = {
    "vggt": 16,
    "nvila": 5,
    "epipolar": 5,
    "training": 7,
    "generation": 5,
    "splatting": 9,
    "explicit": 10,
}
_DRAWING = {"splatting", "explicit"}
_DRIVER = Path("/dev/nvidiactl")
_START_S = 60.0
# So much of its share is kept for each later part. The first ones also wait for a cold disk.
_RESERVED = 0.7


def main(
    only: tuple[str, ...] = (),
    upstream: Path | None = None,
    miniature: bool = False,
    minutes: float = 9.5,
) -> None:
    """Check and time each part with seeded weights, and print a table. Fails if any part does.

    Args:
        only: Some of vggt, nvila, epipolar, training, generation, splatting and explicit.
        upstream: A checkout of facebookresearch/vggt, to compare ours with at full size.
        miniature: Use models a few channels wide, as is always done without a GPU.
        minutes: For all parts together. One may use all but what is kept for later ones.
    """
    if unknown := set(only) - PARTS.keys():
        raise InputError(f"no part is named {min(unknown)}; there are {', '.join(PARTS)}")
    if upstream and not (upstream / "vggt").is_dir():
        raise InputError(f"{upstream}: not a checkout of facebookresearch/vggt")
    shares = {name: share for name, share in PARTS.items() if name in (only or PARTS)}
    started = time.monotonic()
    os.environ["HF_HUB_OFFLINE"] = "1"
    if not miniature and _DRIVER.exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        os.environ["C2V_REQUIRE_GPU"] = "1"  # A GPU that torch cannot use must not pass for none.
    import torch  # noqa: F401 (once for all parts; it leaves CUDA alone until that is used)

    with in_own_process(_describe_machine, miniature) as process:
        process.join(_START_S)
    print_header(*COLUMNS)
    failed = []
    with ExitStack() as background:
        if _DRAWING & shares.keys():
            background.enter_context(in_own_process(_compile_gsplat))
        for name, end_s in deadlines(shares, 60 * minutes).items():
            if not run_part(name, Options(miniature, upstream), started + end_s - time.monotonic()):
                failed.append(name)
    passed, seconds = len(shares) - len(failed), time.monotonic() - started
    print(f"\n{passed} of {len(shares)} parts passed, in {seconds:.0f} s.")
    if failed:
        raise InputError(f"{', '.join(failed)} failed")


def deadlines(shares: dict[str, int], seconds: float) -> dict[str, float]:
    """When each part must have ended, counted from the start."""
    total = sum(shares.values())
    return {
        name: seconds * (1 - _RESERVED * (total - done) / total)
        for name, done in zip(shares, accumulate(shares.values()), strict=True)
    }


def _describe_machine(miniature: bool) -> None:
    import torch

    from benchmarks.measuring import hardware

    size = "in miniature" if Options(miniature).is_miniature else "at full size"
    print(f"{hardware()}, torch {torch.__version__}, {size}\n", flush=True)


def _compile_gsplat() -> None:
    from benchmarks.measuring import ON_GPU

    if ON_GPU:
        from models.cache3d.splatting.gsplat_build import has_gsplat

        with redirect_stdout(sys.stderr):  # Its progress would break the table.
            has_gsplat()


if __name__ == "__main__":
    run_command(main, "python -m benchmarks.gpu")
