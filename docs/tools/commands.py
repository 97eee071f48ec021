"""The reference of commands, from the signatures and docstrings that tyro reads."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from docstring_parser import DocstringStyle, parse_from_object

from docs.tools.markup import NOTICE, as_markdown
from eval.method import CACHES
from jobs.cli import COMMANDS

EVAL = Path(__file__).resolve().parents[2] / "eval"
INTRODUCTION = """\
# Commands

Every command prints its options with `--help`. It exits with status 0 when it has done its job,
and otherwise prints one line that names the cause.
`python -m fdcomp --help` describes the depth codec's own command."""


def commands() -> dict[str, Callable[..., None]]:
    found = {
        f"c2v {name}": getattr(import_module(f"jobs.{module}"), name)
        for name, (module, _) in COMMANDS.items()
    }
    for path in sorted(EVAL.glob("*.py")):
        if '"__main__"' in path.read_text(encoding="utf-8"):
            found[f"python -m eval.{path.stem}"] = import_module(f"eval.{path.stem}").main
    return found


def commands_page() -> str:
    sections = (_section(name, command) for name, command in commands().items())
    return "\n\n".join([NOTICE, INTRODUCTION, *sections]) + "\n"


def _section(name: str, command: Callable[..., None]) -> str:
    usage, rows = [name], ["| Argument | Default | Meaning |", "|---|---|---|"]
    for parameter, meaning in _parameters(command):
        word, is_required = _word(parameter), parameter.default is parameter.empty
        if parameter.kind is parameter.POSITIONAL_ONLY:
            usage.append(word if is_required else f"[{word}]")
        elif is_required:
            usage += [word, parameter.name.upper()]
        if word.startswith("--no-") and word not in meaning:
            meaning = f"Turns off this default: {meaning}"
        if len(choices := _choices(parameter.annotation)) > 1:
            meaning += f" The choices are {', '.join(f'`{each}`' for each in choices)}."
        default = "required" if is_required else _typed(parameter.default)
        rows.append(f"| `{word}` | {default} | {as_markdown(meaning)} |")
    summary = as_markdown(parse_from_object(command, DocstringStyle.GOOGLE).description)
    return "\n\n".join([f"## {name}", f"```text\n{' '.join(usage)}\n```", summary, "\n".join(rows)])


def _parameters(command: Any) -> Iterator[tuple[inspect.Parameter, str]]:
    """With the fields of a dataclass in its place."""
    owners = command.__mro__[-2::-1] if isinstance(command, type) else [command]
    meanings = {
        each.arg_name: each.description or ""
        for owner in owners
        for each in parse_from_object(owner, DocstringStyle.GOOGLE).params
    }
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter, _stated(parameter, "help") or meanings[name]


def _stated(parameter: inspect.Parameter, key: str) -> str | None:
    """By `tyro.conf.arg`."""
    markers = getattr(parameter.annotation, "__metadata__", ())
    return next((getattr(each, key) for each in markers if hasattr(each, key)), None)


def _word(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.POSITIONAL_ONLY:
        name = parameter.name.upper() + "..." * (get_origin(parameter.annotation) is list)
        return _stated(parameter, "metavar") or name
    return ("--no-" if parameter.default is True else "--") + parameter.name.replace("_", "-")


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _typed(default: Any) -> str:
    """As one would type it. A switch, or an option that is simply absent, has no default."""
    if default is None or isinstance(default, bool) or default in ("", ()):
        return ""
    if isinstance(default, Path) and default.is_relative_to(CACHES):  # Whatever XDG_CACHE_HOME is.
        default = "~/.cache/c2v" / default.relative_to(CACHES)
    return f"`{' '.join(map(str, default)) if isinstance(default, tuple) else default}`"
