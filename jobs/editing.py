"""The subcommands that change a finished dataset."""

import sys
from typing import Annotated

import tyro

from clipset.errors import InputError
from clipset.support.terminal import counted, listed, printable

# Otherwise only the last of a repeated option counts, and a condition would be dropped in silence.
_REPEATABLE = tyro.conf.UseAppendAction


def attach(
    dataset: str,
    table: str | None = None,
    /,
    columns: tuple[str, ...] = (),
    prefix: str = "",
    replace: bool = False,
    drop: tuple[str, ...] = (),
) -> None:
    """Add a table's columns to the clips, for --where, the report and training samples.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        table: A CSV, JSON Lines or Parquet file with a column named id.
        columns: Only these columns of the table.
        prefix: Put this before each column's name.
        replace: Clear these columns for the clips that the table lacks.
        drop: In place of a table, attached columns to delete.
    """
    from clipset.editing import attaching
    from clipset.editing.columns import drop_columns
    from clipset.store.collection import open_clips

    if (table is None) != bool(drop):
        raise InputError("give either a table to attach, or --drop with the columns to delete")
    if table is None:
        drop_columns(open_clips(dataset), drop)
        print(printable(f"Deleted {listed(drop)}."))
    else:
        print(attaching.attach(dataset, table, columns=columns, prefix=prefix, replace=replace))


def remove(
    dataset: str,
    /,
    clips: Annotated[tuple[tuple[str, ...], ...], _REPEATABLE, tyro.conf.arg(metavar="ID...")] = (),
    where: Annotated[tuple[str, ...], _REPEATABLE, tyro.conf.arg(metavar="SQL")] = (),
    dry_run: bool = False,
    yes: bool = False,
    allow_again: bool = False,
) -> None:
    """Delete clips for good, with their layers and columns and from every subset.

    It first says what it will delete, and in a terminal it asks. c2v annotate does not make these
    clips again.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        clips: The ids of the clips to delete. A video's name means all its clips.
        where: In place of --clips, a condition as c2v curate takes it.
        dry_run: Only say what would be deleted.
        yes: Do not ask.
        allow_again: Delete nothing, and let c2v annotate make the removed --clips anew.
    """
    from clipset.editing import removing

    if len(where) > 1:
        raise InputError("--where is given twice; join the conditions with AND or OR")
    names, condition = [name for each in clips for name in each], where[0] if where else None
    if allow_again:
        if not names or where or dry_run:
            raise InputError("--allow-again takes --clips, and neither --where nor --dry-run")
        allowed = listed(removing.allow_again(dataset, names))
        return print(printable(f"c2v annotate will make these again from their inputs: {allowed}"))

    def confirm(deletion: removing.Deletion) -> bool:
        print(deletion, flush=True)
        if not (dry_run or yes) and sys.stdin and sys.stdin.isatty():
            print("Delete them? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("not confirmed; nothing was removed")
        return not dry_run

    if removed := removing.remove(dataset, names, where=condition, confirm=confirm):
        print(f"Removed {counted(len(removed), 'clip')}.")
    else:
        print("Nothing was removed" + (", as --dry-run asks." if dry_run else ": no clip matches."))


def merge(
    datasets: Annotated[tuple[str, ...], tyro.conf.arg(metavar="DATASET... NEW")],
    /,
    rename: bool = False,
    without_layers: tuple[str, ...] = (),
) -> None:
    """Join datasets into a new one, which holds each piece of footage once. They stay as they are.

    Args:
        datasets: Folders or cloud URLs, with the new one last. Footage that several datasets hold
            is taken from the first.
        rename: Where different clips have one id, give the later ones longer ids.
        without_layers: Layers to leave behind, such as one that two models made.
    """
    from clipset.editing import merging

    if len(datasets) < 2:
        raise InputError("name the datasets to merge, and then the new one")
    *sources, new = datasets
    print(merging.merge(sources, new, rename=rename, without_layers=without_layers))
