"""The manual's links lead somewhere, and its command lines and imports are the product's."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from clipset.errors import InputError
from clipset.support.command import _parse
from jobs.cli import COMMANDS

CHECKOUT = Path(__file__).resolve().parents[2]
README = CHECKOUT / "README.md"
TOPICS = sorted((CHECKOUT / "docs").glob("*.md"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# At the start of a line, or as what `ray job submit`, `srun` or a shell function runs.
OUR_COMMAND = re.compile(r"(?:^ *|-- |^srun |{ )((?:c2v|python -m (?:eval\.\w+|fdcomp)) .*)")
# Shell variables of the loops in the docs, with one of the values that each takes.
VARIABLES = {"$strategy": "next", "$model": "implicit"}

each_page = pytest.mark.parametrize(
    "page", [README, CHECKOUT / "CHANGELOG.md", *TOPICS], ids=lambda page: page.name
)


def prose(page):
    return FENCED.sub("", page.read_text())


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(page.read_text()) if language in languages]


def links(page):
    return re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def command_lines(page):
    shell = "".join(blocks(page, "sh", "")).replace("\\\n", " ")
    for variable, value in VARIABLES.items():
        shell = shell.replace(variable, value)
    lines = (re.sub(r"(^|\s)#.*|; }$", "", line) for line in shell.splitlines())
    return [shlex.split(found[1]) for line in lines if (found := OUR_COMMAND.search(line))]


def parse(words):
    """Reads the arguments, and runs nothing."""
    if words[0] == "c2v":
        command = getattr(import_module(f"jobs.{COMMANDS[words[1]][0]}"), words[1])
        _parse(command, "c2v", words[2:])
    elif words[2] == "fdcomp":
        import_module("fdcomp.__main__")._parser().parse_args(words[3:])
    else:
        _parse(import_module(words[2]).main, words[2], words[3:])


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in TOPICS} <= set(links(README))


@each_page
def test_command_lines_parse(page):
    for words in command_lines(page):
        parse(words)


def test_a_wrong_option_would_be_noticed():
    words = ["c2v", "inspect", "dataset/"]
    assert words in command_lines(README)
    with pytest.raises(InputError, match="--picture-count"):
        parse([*words, "--picture-count", "3"])


@each_page
def test_snippets_import_what_exists(page):
    for code in blocks(page, "python"):
        compile(code, str(page), "exec")
        exec("\n".join(re.findall(r"^from \S+ import .*", code, re.MULTILINE)), {})
