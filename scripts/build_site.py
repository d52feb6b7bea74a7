"""Build the documentation site into `build/docs/site`. Any warning, broken link or broken anchor fails.

The site's source directory mirrors the repository, so the pages' relative links work in both.
To browse the site with its search: `python -m http.server --bind 127.0.0.1 -d build/docs/site`.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from scripts.api_reference import generate_api_pages
from scripts.option_reference import generate_class_pages, generate_command_page
from scripts.scores import ROOT

BUILD_DIRECTORY = ROOT / "build" / "docs"
SOURCE_DIRECTORY = BUILD_DIRECTORY / "source"
RELATIVE_LINK_PATTERN = re.compile(r"(?<=\]\()[\w./-]+(?=\))")


def write_page(path: str | Path, text: str) -> str:
    """Write a page at `path` under the source directory, and return `path` as a navigation entry."""
    (SOURCE_DIRECTORY / path).parent.mkdir(parents=True, exist_ok=True)
    (SOURCE_DIRECTORY / path).write_text(text, encoding="utf-8")
    return Path(path).as_posix()


def copy_file(file: Path) -> None:
    """Copy a file of the repository to the same relative path under the source directory."""
    destination = SOURCE_DIRECTORY / file.relative_to(ROOT)
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, destination)


def copy_directory(directory: Path) -> None:
    """Copy the files under `directory`, and add an `index.md` that lists them."""
    files = sorted(file for file in directory.rglob("[!.]*") if file.is_file() and file.suffix != ".pyc")
    for file in files:
        copy_file(file)
    names = (file.relative_to(directory).as_posix() for file in files)
    relative_path = directory.relative_to(ROOT)
    listing = "".join(f"- [{name}]({name})\n" for name in names)
    write_page(relative_path / "index.md", f"# {relative_path.as_posix()}\n\n{listing}")


def copy_page(page: Path) -> None:
    """Copy a Markdown page with the files that it links to. A link to a directory gets an index page."""

    def copy_link_target(link: re.Match[str]) -> str:
        target = (page.parent / link[0]).resolve()
        if target.is_dir():
            copy_directory(target)
            return f"{link[0].rstrip('/')}/index.md"
        if target.is_file() and not (SOURCE_DIRECTORY / target.relative_to(ROOT)).exists():
            copy_file(target)
        return link[0]

    text = RELATIVE_LINK_PATTERN.sub(copy_link_target, page.read_text(encoding="utf-8"))
    write_page(page.relative_to(ROOT), text)


def write_reference_pages() -> list[dict[str, list]]:
    """Write the option reference and the API reference, and return their navigation sections."""
    option_pages = {"commands": generate_command_page(), **generate_class_pages()}
    sections = {"Option reference": ("options", option_pages), "API reference": ("api", generate_api_pages())}
    return [
        {title: [{name: write_page(f"{directory}/{name}.md", text)} for name, text in pages.items()]}
        for title, (directory, pages) in sections.items()
    ]


def main() -> int:
    shutil.rmtree(BUILD_DIRECTORY, ignore_errors=True)
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *pages]:
        copy_page(page)
    copy_file(ROOT / "scripts" / "site.css")

    config = yaml.safe_load((ROOT / "scripts" / "site.yml").read_text(encoding="utf-8"))
    sections = {title: entries for section in config["nav"] for title, entries in section.items()}
    listed_paths = {path for entries in sections.values() if isinstance(entries, list) for path in entries}
    page_paths = (page.relative_to(ROOT).as_posix() for page in pages)
    sections["Development"][:0] = [path for path in page_paths if path not in listed_paths]
    config["nav"] += write_reference_pages()
    config_path = BUILD_DIRECTORY / "mkdocs.yml"
    config_path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")

    command = [sys.executable, "-m", "zensical", "build", "--strict", "--config-file", config_path]
    build = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    # `--strict` ignores docstring warnings, which mkdocstrings only logs.
    messages = build.stderr.replace("No issues found", "").strip()
    if build.returncode or messages:
        print(f"{messages}\nThe site build failed with the messages above.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
