"""Every benchmark, with its command line. `Places` explains the names in braces."""

from dataclasses import dataclass

from models.published import AUTOENCODER


@dataclass(frozen=True)
class Benchmark:
    name: str
    command: str
    """What follows `python -m`."""
    libraries: tuple[str, ...] = ()
    """Peers from PyPI, and whatever else it imports that c2v does not require."""
    weights: tuple[tuple[str, str], ...] = ()
    """The Hugging Face id and the file of each model that must be in the cache."""
    is_long: bool = False
    prints_markdown: bool = True


MODELS = ("diffusers", "lightning")
# pycolmap takes minutes a clip, so it gets one of each kind of footage.
PYCOLMAP_CLIPS = "018f7907401f2fef tum_fr2_desk 7scenes_redkitchen"

BENCHMARKS = (
    Benchmark("commands", "benchmarks.commands", MODELS),
    Benchmark("geometry", f"benchmarks.geometry {{clips}} --bare --peer {PYCOLMAP_CLIPS}"),
    Benchmark(
        "wild", "benchmarks.geometry {data}/wild/clips --bare --no-posed --peer all", is_long=True
    ),
    Benchmark("variations", "benchmarks.variations {data} --part all --processes 2"),
    Benchmark("segments", "benchmarks.segments"),
    Benchmark("depth_accuracy", "benchmarks.depth_accuracy {data}"),
    Benchmark("mask_accuracy", "benchmarks.mask_accuracy"),
    Benchmark(
        "depth_codecs",
        "benchmarks.depth_codecs {data}/depth --output {exact} --original {fdcomp}",
        ("imagecodecs",),
    ),
    Benchmark(
        "vggt_parity", "benchmarks.vggt parity {video} --weights {vggt_weights} --upstream {vggt}"
    ),
    Benchmark("vggt", "benchmarks.vggt speed {video} --weights {vggt_weights} --upstream {vggt}"),
    Benchmark("vggt_operations", "benchmarks.vggt operations {video}"),
    Benchmark(
        "vggt_keyframes",
        "benchmarks.vggt keyframes {video} --weights {vggt_weights} --upstream {vggt}",
        is_long=True,
    ),
    Benchmark("networks", "benchmarks.networks {data}", is_long=True),
    Benchmark("busy_time", "benchmarks.busy_time"),
    Benchmark("long_video", "benchmarks.long_video", ("psutil",), is_long=True),
    Benchmark("curating", "benchmarks.curating speed"),
    Benchmark("editing", "benchmarks.editing"),
    Benchmark("duplicates", "benchmarks.curating duplicates {clips}"),
    Benchmark("loader", "benchmarks.loader {clips} --output {own}", ("decord",)),
    Benchmark("context_views", "benchmarks.context_views {annotated}"),
    Benchmark("view_depth", "benchmarks.view_depth {annotated}", MODELS),
    Benchmark("epipolar", "benchmarks.epipolar {pose_file} --upstream {camc2v}", MODELS),
    Benchmark(
        "generation",
        "benchmarks.generation --preset {preset} --upstream {camc2v} "
        "--upstream-packages {camc2v_packages}",
        MODELS,
    ),
    Benchmark("gpu", "benchmarks.gpu", MODELS),
    Benchmark(
        "mvsplat", "benchmarks.mvsplat {annotated} --upstream {mvsplat}", ("e3nn", "omegaconf")
    ),
    Benchmark("rendering", "eval.rendering {annotated}", prints_markdown=False),
    Benchmark("camera_metrics", "benchmarks.camera_metrics {clips}"),
    Benchmark("consistency", "benchmarks.consistency {clips}"),
    Benchmark("scale", "benchmarks.scale", ("psutil",), is_long=True),
    Benchmark("soak", "benchmarks.soak", ("psutil",), is_long=True),
    Benchmark("threedim", "benchmarks.threedim {own}", MODELS, is_long=True),
    Benchmark(
        "real_footage", "benchmarks.real_footage {data} {own}", MODELS, (AUTOENCODER,), is_long=True
    ),
    # The two share their rooms and latents.
    *(
        Benchmark(
            f"{model}_gain",
            f"benchmarks.context_gain {{work}}/context_gain --model {model}",
            MODELS,
            (AUTOENCODER,),
            is_long=True,
        )
        for model in ("implicit", "explicit")
    ),
)

PREPARATIONS = {
    "annotated": "jobs annotate {clips} {annotated} --geometry sfm --captioner none",
    "exact": "jobs annotate {clips} {exact} --geometry sfm --captioner none --depth-error 0",
}
"""What runs before a command that names one of these folders. A rerun finds it done."""
