"""The disk cache. Every entry is verified before it is reused."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from qufg_lightning.errors import InputError
from qufg_lightning.utils.files import load_tensors, save_tensors, write_text
from qufg_lightning.utils.hashing import compute_sha256

MANIFEST_NAME = "checksums.json"


def get_cache_directory(*parts: str) -> Path:
    """Create and return a subdirectory of `$QUFG_CACHE`, which defaults to the user's cache directory."""
    directory = Path(os.environ.get("QUFG_CACHE") or platformdirs.user_cache_dir("qufg"), *parts)
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def load_or_compute(namespace: str, key: str, compute: Callable[[], Any]) -> Any:
    """Load cached tensors, calling `compute` first if the entry is missing or damaged.

    A file lock ensures that concurrent processes compute an entry once.
    """
    path = get_cache_directory(namespace) / f"{key}.pt"
    with FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, InputError):
            return load_tensors(path)
        save_tensors(path, compute())
        return load_tensors(path)


def write_manifest(directory: Path) -> None:
    """Mark a cache directory as complete by recording the SHA-256 of each file in it."""
    paths = filter(Path.is_file, directory.rglob("*"))
    checksums = {str(path.relative_to(directory)): compute_sha256(path) for path in paths}
    write_text(directory / MANIFEST_NAME, json.dumps(checksums))


def remove_if_invalid(directory: Path) -> None:
    """Remove a cache directory unless it has a manifest and all files match it."""
    with suppress(FileNotFoundError, ValueError):
        checksums = json.loads((directory / MANIFEST_NAME).read_bytes())
        if all(compute_sha256(directory / name) == sha256 for name, sha256 in checksums.items()):
            return
    if directory.exists():
        shutil.rmtree(directory)
