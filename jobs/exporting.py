"""The subcommand that exports."""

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
