"""The manual's links lead somewhere, and its commands, options and imports are the product's."""

import re
from importlib import import_module

import pytest

from clipset.errors import InputError
from clipset.support.command import _parse
from docs.tools import reference
from docs.tools.commands import commands
from tests.manual import CHECKOUT, DOCS, blocks, command_lines, prose

README = CHECKOUT / "README.md"
MANUAL = sorted(DOCS.rglob("*.md"))
CODE = "annotate", "benchmarks", "datasets", "eval", "examples", "fdcomp", "jobs", "models", "tests"
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")

each_page = pytest.mark.parametrize(
    "page",
    [README, CHECKOUT / "CHANGELOG.md", *MANUAL],
    ids=lambda page: page.relative_to(CHECKOUT).as_posix(),
)


def links(page):
    """Each as a file, and a heading's anchor or ""."""
    found = re.findall(r"\]\((?!https?://)([^)\s#]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def parse(words):
    """Reads the arguments, and runs nothing."""
    if words[:3] == ["python", "-m", "fdcomp"]:
        import_module("fdcomp.__main__")._parser().parse_args(words[3:])
    else:
        length = 2 if words[0] == "c2v" else 3
        name = " ".join(words[:length])
        _parse(commands()[name], name, words[length:])


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@pytest.mark.parametrize("contents", [README, DOCS / "index.md"])
def test_the_contents_link_to_every_page(contents):
    assert set(MANUAL) - {contents} <= {target for target, _ in links(contents)}


def test_every_picture_is_shown():
    shown = {target for page in MANUAL for target, _ in links(page)}
    assert set((DOCS / "pictures").iterdir()) <= shown


def test_the_code_names_only_pages_that_exist():
    files = (path for folder in CODE for path in (CHECKOUT / folder).rglob("*"))
    sources = (path.read_text() for path in files if path.suffix in (".py", ".h", ".cpp"))
    named = {name for source in sources for name in re.findall(r"docs/[\w/-]+\.md", source)}
    assert "docs/reference/fdc.md" in named
    assert not {name for name in named if not (CHECKOUT / name).is_file()}


@each_page
def test_command_lines_parse(page):
    for words in command_lines(page):
        parse(words)


def test_a_wrong_option_would_be_noticed():
    words = ["c2v", "inspect", "dataset/"]
    assert words in command_lines(README)
    with pytest.raises(InputError, match="--picture-count"):
        parse([*words, "--picture-count", "3"])


def test_the_guides_name_only_options_that_exist():
    known = set(OPTION.findall((DOCS / "reference/commands.md").read_text()))
    # These are Slurm's and Ray's.
    known |= {"--batch", "--signal", "--follow", "--working-dir", "--runtime-env-json"}
    for page in (DOCS / "guides").iterdir():
        assert set(OPTION.findall(prose(page))) <= known, page


@each_page
def test_snippets_import_what_exists(page):
    for code in blocks(page, "python"):
        compile(code, str(page), "exec")
        exec("\n".join(re.findall(r"^from \S+ import .*", code, re.MULTILINE)), {})


@pytest.mark.parametrize("path", reference.PAGES, ids=lambda path: path.name)
def test_the_generated_reference_is_current(path):
    assert path.read_text() == reference.PAGES[path](), "run `make reference`"


def test_the_reference_of_commands_has_the_options_of_their_help(capsys):
    sections = (DOCS / "reference/commands.md").read_text().split("\n## ")[1:]
    for section, (name, command) in zip(sections, commands().items(), strict=True):
        with pytest.raises(SystemExit):
            _parse(command, name, ["--help"])
        helped = re.findall(r"^. (--\w[\w-]*)", capsys.readouterr().out, re.MULTILINE)
        listed = re.findall(r"^\| `(--[\w-]+)`", section, re.MULTILINE)
        assert {each.replace("--no-", "--") for each in listed} == set(helped), name
