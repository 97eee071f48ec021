"""A docstring's plain text as Markdown."""

import re

NOTICE = "<!-- Generated from the code. Edit the docstrings, and run `make reference`. -->"


def as_markdown(text: str | None) -> str:
    """Each paragraph on one line, with options as code and nothing else taken for markup."""
    parts = re.split(r"(`[^`]*`|(?<![\w-])--[a-z][\w-]*)", text or "")
    parts[::2] = [re.sub(r"([*\[\]])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    parts[1::2] = [f"`{part.strip('`')}`" for part in parts[1::2]]
    return "\n\n".join(" ".join(each.split()) for each in "".join(parts).strip().split("\n\n"))
