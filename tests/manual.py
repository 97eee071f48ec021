"""The manual's pages, and the commands and code on them."""

import re
import shlex
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
DOCS = CHECKOUT / "docs"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# At the start of a line, or as what `ray job submit`, `srun` or a shell function runs.
OUR_COMMAND = re.compile(r"(?:^ *|-- |^srun |{ )((?:c2v|python -m (?:eval\.\w+|fdcomp)) .*)")
# Shell variables of the loops in the docs, with one of the values that each takes.
VARIABLES = {"$strategy": "next", "$model": "implicit"}


def prose(page):
    return FENCED.sub("", page.read_text())


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(page.read_text()) if language in languages]


def command_lines(page):
    shell = "".join(blocks(page, "sh", "bash", "")).replace("\\\n", " ")
    for variable, value in VARIABLES.items():
        shell = shell.replace(variable, value)
    lines = (re.sub(r"(^|\s)#.*|; }$", "", line) for line in shell.splitlines())
    return [shlex.split(found[1]) for line in lines if (found := OUR_COMMAND.search(line))]
