"""The subcommands that hand clips on."""

from pathlib import Path

from clipset.formats.writing.settings import ExportSettings


def export(dataset: str, folder: Path, /, settings: ExportSettings) -> None:
    """Write annotated clips in another tool's format.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        folder: A new or empty local folder for the export.
    """
    from clipset.formats.writing.run import export_clips

    if ":" in settings.format:
        from jobs.own_format import add_format

        add_format(settings.format, for_workers=False)
    print(export_clips(dataset, folder, settings))


def publish(
    dataset: str,
    folder: Path,
    /,
    subset: str | None = None,
    pixels: bool = True,
    license: str = "unknown",
    keep_addresses: bool = False,
) -> None:
    """Write a self-contained folder for the Hugging Face Hub, without uploading it.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        folder: A new or empty local folder.
        subset: Only the clips of this subset from `c2v curate`, in its train and test parts.
        pixels: --no-pixels leaves out the videos, and all else that could reveal their pictures.
        license: The dataset's licence as the Hub names it, such as cc-by-4.0.
        keep_addresses: Keep links to sites other than YouTube, and columns with paths or addresses.
    """
    from clipset.publishing import run

    options = {"pixels": pixels, "keep_addresses": keep_addresses}
    print(run.publish(dataset, folder, subset, license=license, **options))
