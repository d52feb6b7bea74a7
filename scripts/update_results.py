"""Rewrite the result tables of the README and the documentation from the CSV files in `docs/results`.

A generated region starts with the line `<!-- results: NAME -->` and ends with `<!-- end results -->`.
NAME is a key of `TABLE_FORMATTERS`.
"""

import re
from pathlib import Path

from scripts.result_tables import TABLE_FORMATTERS
from scripts.scores import ROOT

REGION_PATTERN = re.compile(
    r"^(?P<start><!-- results: (?P<name>\w+) -->)$.*?^(?P<end><!-- end results -->)$",
    re.MULTILINE | re.DOTALL,
)


def list_pages() -> list[Path]:
    """Return the Markdown files that may contain generated regions."""
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def update_regions(text: str) -> str:
    """Return `text` with the content of every region regenerated."""
    return REGION_PATTERN.sub(
        lambda region: f"{region['start']}\n\n{TABLE_FORMATTERS[region['name']]()}\n\n{region['end']}", text
    )


def main() -> None:
    for page in list_pages():
        text = page.read_text(encoding="utf-8")
        if (updated_text := update_regions(text)) != text:
            page.write_text(updated_text, encoding="utf-8")
            print(f"Updated {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
