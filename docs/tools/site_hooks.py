"""MkDocs hooks that bring the changelog and the examples, which lie outside docs/, to the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

CHECKOUT = Path(__file__).resolve().parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    changelog = (CHECKOUT / "CHANGELOG.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "CHANGELOG.md", content=changelog.replace("](docs/", "](")))
    for example in CHECKOUT.glob("examples/*.py"):
        name = f"examples/{example.name}"
        page = f"# {name}\n\n```python\n{example.read_text(encoding='utf-8')}```\n"
        files.append(File.generated(config, f"{name}.md", content=page))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    up = re.escape("../" * page.file.src_uri.count("/"))
    markdown = re.sub(rf"\]\(\.\./({up}examples/\w+\.py)\)", r"](\1.md)", markdown)
    return re.sub(rf"\]\(\.\./({up}CHANGELOG\.md)", r"](\1", markdown)
