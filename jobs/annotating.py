"""The subcommands that annotate."""

from pathlib import Path

from annotate import Settings, add_layer, run
from annotate.settings import Placement
from clipset.support.terminal import counted


def annotate(
    input: str,
    output: str,
    /,
    settings: Settings,
    dry_run: bool = False,
    format: str | None = None,
) -> None:
    """Turn videos into shards with cameras, depth and captions. Run it again to resume.

    Args:
        input: A video, a folder of frames, a posed scene, a folder with any of them below it, or
            a manifest in CSV, JSONL or Parquet. A path, or a URL with s3://, gs:// or az://.
        output: The folder for the dataset: a path or such a URL.
        dry_run: Say what was found and what was passed over, and stop.
        format: MODULE:NAME of a format of your own, to read beside those that c2v has.
    """
    if format:
        from jobs.own_format import add_format

        add_format(format, for_workers=not dry_run)
    if dry_run:
        from annotate.inputs import rehearse

        rehearse(input, settings)
    else:
        print(run(input, output, settings))


def caption(
    dataset: str,
    /,
    placement: Placement,
    captioner: str = "none",
    captions: str | None = None,
    only_missing: bool = False,
) -> None:
    """Caption a dataset anew, keeping its geometry.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        captioner: A Hugging Face id, a model's folder, or an OpenAI-compatible server's URL.
        captions: A JSON file or a table of existing captions. A captioner fills in the rest.
        only_missing: Leave the clips that have a caption alone.
    """
    from annotate.execution.recaption import caption_dataset

    count = caption_dataset(dataset, captioner, captions, only_missing, placement)
    print(f"Captioned {counted(count, 'clip')}")


def layer(
    dataset: str,
    name: str,
    /,
    placement: Placement,
    redo: bool = False,
    model: str | None = None,
    sensor_depth: Path | None = None,
) -> None:
    """Compute a layer for the clips that lack it. Run it again to resume.

    Args:
        dataset: The folder or URL that `c2v annotate` wrote.
        name: metres, masks, segments, or MODULE:NAME for an annotate.Layer of your own.
        redo: Delete what the layer holds first.
        model: For metres or segments, a Hugging Face id or a model's folder.
        sensor_depth: For metres in place of a model, the run's input, where clips have
            depth/<timestamp>.png in millimetres.
    """
    count = add_layer(dataset, name, redo, placement, model, sensor_depth)
    print(f"Computed the layer for {counted(count, 'clip')}")


def demo(folder: Path = Path("c2v-demo"), /, captioner: str = "auto", seed: int = 0) -> None:
    """Render a tour of a room, annotate it, and compare the result with the truth.

    Args:
        folder: Where the clip, its annotation and a picture of it go.
        captioner: The captioner, as in `c2v annotate`. With none, nothing is downloaded.
        seed: Chooses the room.
    """
    from eval.demo import run_demo

    run_demo(folder, captioner, seed)
