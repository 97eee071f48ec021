"""The subcommands that look at and choose among annotated clips."""

from contextlib import closing, suppress
from threading import Event


def inspect(
    dataset: str, /, subset: str | None = None, html: str | None = None, pictures: int = 200
) -> None:
    """Summarise a dataset, here and in a self-contained HTML report.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        subset: Only the clips of this subset from `c2v curate`: NAME, NAME/train or NAME/test.
        html: Where the report goes; by default into DATASET/meta.
        pictures: How many clips to draw: the worst of each score, and others at random.
    """
    from clipset.report import summarise, write_report
    from clipset.store.collection import open_clips

    clips = open_clips(dataset, subset)
    overview = summarise(clips)
    print(overview, flush=True)
    print(f"\nReport: {write_report(clips, overview, html, pictures)}")


def curate(
    dataset: str,
    name: str | None = None,
    /,
    where: str | None = None,
    keep_duplicates: bool = False,
    test_share: float = 0.1,
    seed: int = 0,
    replace: bool = False,
) -> None:
    """Choose clips by a SQL condition, drop near-duplicates, and split into train and test.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        name: What to call the subset. Without it, clips are counted and nothing is saved.
        where: A condition such as "blur < 0.5 AND NOT still". c2v inspect lists the scores.
        keep_duplicates: Keep every near-duplicate, and not just the best of each group.
        test_share: The chance that a video outside any train or test folder goes to NAME/test.
        seed: Another seed gives another split.
        replace: Overwrite a subset of this name.
    """
    from clipset.curation import selection

    options = {"keep_duplicates": keep_duplicates, "replace": replace}
    print(selection.curate(dataset, name, where=where, test_share=test_share, seed=seed, **options))


def tidy(dataset: str, /) -> None:
    """Bring the shards up to date, as c2v annotate and c2v caption also do.

    It writes the captions of 0.2.0 into the shards, takes secrets out of links, renames clips of
    two datasets that share an id, and finishes what a killed command left undone.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
    """
    from clipset.store import upkeep
    from clipset.store.collection import existing_dataset
    from clipset.support.terminal import counted

    folder = existing_dataset(dataset)
    with folder.locked():
        print(f"The shards hold {counted(len(upkeep.tidy(folder, print)), 'clip')}.")


def view(
    dataset: str,
    clip: str | None = None,
    /,
    subset: str | None = None,
    where: str | None = None,
    port: int = 8080,
) -> None:
    """Play clips in 3D in a browser on this machine, and mark them to keep or drop.

    Args:
        dataset: The folder or cloud URL that `c2v annotate` wrote.
        clip: The id of the clip to start with.
        subset: Only the clips of this subset from `c2v curate`.
        where: Only the clips that meet this condition of `c2v curate`, such as "blur > 0.5".
        port: The port to listen on. If it is taken, the next free one is used.
    """
    from clipset.curation.selection import narrowed
    from clipset.store.collection import open_some_clips
    from clipset.viewer import Viewer

    clips = open_some_clips(dataset, subset)
    viewer = Viewer(clips if where is None else narrowed(clips, where), clip, port)
    print(f"Open {viewer.url} in a browser. Ctrl-C stops the viewer.", flush=True)
    with suppress(KeyboardInterrupt), closing(viewer):
        Event().wait()
