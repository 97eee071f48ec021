"""The `c2v` command. A subcommand imports its libraries only when it runs."""

import sys
from importlib import import_module

from clipset.support.command import ending_when_unread, run_command

# name: (module of `jobs`, what it does). The module has a function of the same name.
COMMANDS = {
    "demo": ("annotating", "Annotate a rendered room and compare with the truth"),
    "download": ("downloading", "Fetch the videos that pose files link to, or weights"),
    "annotate": ("annotating", "Turn videos into shards with cameras, depth and captions"),
    "caption": ("annotating", "Caption a dataset anew, keeping its geometry"),
    "layer": ("annotating", "Compute a further annotation of every clip"),
    "inspect": ("curating", "Summarise a dataset, with an HTML report"),
    "view": ("curating", "Show a clip's point cloud and cameras in a browser"),
    "curate": ("curating", "Choose clips into a subset, with a train and a test part"),
    "attach": ("editing", "Add a table's columns to the clips, by id"),
    "remove": ("editing", "Delete clips for good"),
    "merge": ("editing", "Join datasets into a new one"),
    "tidy": ("curating", "Bring a dataset's shards up to date after an upgrade or a copy"),
    "export": ("exporting", "Write clips for COLMAP, nerfstudio, pixelSplat and other tools"),
    "publish": ("exporting", "Write a folder for the Hugging Face Hub, without uploading it"),
    "train": ("modelling", "Train a video model on a dataset"),
    "generate": ("modelling", "Generate videos from clips, or from an image of your own"),
}


@ending_when_unread()
def main(arguments: list[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: c2v COMMAND [--help], or c2v --version\n")
        print("\n".join(f"  {name:<10}{summary}" for name, (_, summary) in COMMANDS.items()))
    elif name == "--version":
        from importlib.metadata import version

        print(f"c2v {version('c2v')}")
    elif name not in COMMANDS:
        sys.exit(f"error: no command is named {name!r}; there are {', '.join(COMMANDS)}")
    else:
        command = getattr(import_module(f"jobs.{COMMANDS[name][0]}"), name)
        run_command(command, f"c2v {name}", rest)
