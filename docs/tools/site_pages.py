"""Gathers the site's pages in build/manual: docs/, and the changelog and examples outside it."""

import re
import shutil
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = CHECKOUT / "build/manual"

if __name__ == "__main__":
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(CHECKOUT / "docs", PAGES, ignore=shutil.ignore_patterns("tools"))
    for page in PAGES.rglob("*.md"):
        text = page.read_text(encoding="utf-8")
        text = re.sub(r"\]\(\.\./([./]*examples/\w+)\.py\)", r"](\1.md)", text)
        page.write_text(re.sub(r"\]\(\.\./([./]*CHANGELOG)", r"](\1", text), encoding="utf-8")

    changelog = (CHECKOUT / "CHANGELOG.md").read_text(encoding="utf-8")
    (PAGES / "CHANGELOG.md").write_text(changelog.replace("](docs/", "]("), encoding="utf-8")
    for example in CHECKOUT.glob("examples/*.py"):
        text = f"# examples/{example.name}\n\n```python\n{example.read_text(encoding='utf-8')}```\n"
        (PAGES / f"examples/{example.stem}.md").write_text(text, encoding="utf-8")
