"""Compress, expand and describe depth videos."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import fdcomp
from fdcomp import _plain_files as plain
from fdcomp._storage import saved_path, with_default_suffix

PLAIN = "a .npy, .npz or 16-bit .png file, or a folder of PNGs"


def compress(options: argparse.Namespace) -> None:
    target = _new(with_default_suffix(options.target))
    settings = {"max_rel_error": options.max_rel_error, "threads": options.threads}
    if options.source.suffix in plain.ARRAY_SUFFIXES:
        fdcomp.save(
            plain.read_array(options.source, options.key), target, options.codec, **settings
        )
    else:
        with fdcomp.Writer(target, options.codec, **settings) as writer:
            for frame in plain.read_pngs(options.source):
                writer.append(frame)
    print(_description(target, None))


def expand(options: argparse.Namespace) -> None:
    target = _new(options.target)
    if target.suffix not in ("", *plain.ARRAY_SUFFIXES):
        raise ValueError(f"{target} must be a .npy or .npz file, or a folder without a suffix")
    depth = fdcomp.load(options.source, frames=options.frames, threads=options.threads)
    (plain.write_array if target.suffix else plain.write_pngs)(depth, target)


def describe(options: argparse.Namespace) -> None:
    print(_description(options.source, options.key))


def _description(path: Path, key: str | None) -> str:
    if path.suffix in plain.ARRAY_SUFFIXES:
        array = plain.read_array(path, key)
        return f"{path}: {array.shape} {array.dtype}"
    if path.is_dir() or path.suffix == ".png":
        shapes = [frame.shape for frame in plain.read_pngs(path)]
        return f"{path}: {(len(shapes), *shapes[0])} uint16"
    path = saved_path(path)
    info = fdcomp.info(path)
    accuracy = "exact" if info.codec == "fdc" else "no error bound"
    if info.max_rel_error:
        accuracy = f"within {100 * info.max_rel_error:g}%"
    size = path.stat().st_size
    bits = 8 * size / max(math.prod(info.shape), 1)
    cost = f"{size} bytes, {bits:.3f} bits a pixel"
    return f"{path}: {info.shape} {info.dtype}, {info.codec}, {accuracy}, {cost}"


def _new(path: Path) -> Path:
    if path.exists():
        raise FileExistsError(f"{path} exists: remove it or choose another name")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    return path


def _frame_slice(text: str) -> slice:
    parts = [int(part) if part else None for part in text.split(":")]
    if not 2 <= len(parts) <= 3:
        raise argparse.ArgumentTypeError(f"{text} is not START:STOP or START:STOP:STEP")
    return slice(*parts)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fdcomp", description=__doc__)
    commands = parser.add_subparsers(required=True)
    packer = commands.add_parser("compress", help="write a .dep file")
    packer.add_argument("source", type=Path, help=PLAIN)
    packer.add_argument("target", type=Path, help="the new .dep file")
    packer.add_argument("--max-rel-error", type=float, help="such as 0.004 (default: exact)")
    packer.add_argument("--codec", choices=("fdc", "trvl", "rvl"), default="fdc")
    packer.set_defaults(command=compress)

    unpacker = commands.add_parser("expand", help="read a .dep file")
    unpacker.add_argument("source", type=Path, help="a .dep file")
    unpacker.add_argument("target", type=Path, help="a new .npy or .npz file, or folder of PNGs")
    unpacker.add_argument("--frames", type=_frame_slice, metavar="START:STOP[:STEP]")
    unpacker.set_defaults(command=expand)

    describer = commands.add_parser("describe", help="print the shape, type and error bound")
    describer.add_argument("source", type=Path, help=f"a .dep file, {PLAIN}")
    describer.set_defaults(command=describe)

    for command in (packer, unpacker):
        command.add_argument("--threads", type=int, default=1)
    for command in (packer, describer):
        command.add_argument("--key", help="which array of a .npz file")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (fdcomp.FormatError, OSError) as error:  # these name their file
        sys.exit(f"error: {error}")
    except (ValueError, TypeError) as error:
        sys.exit(f"error: {options.source}: {error}")
    except ModuleNotFoundError as error:
        if error.name != "PIL":
            raise
        sys.exit("error: PNG files need Pillow: pip install pillow")


if __name__ == "__main__":
    main()
