"""Verified downloads, and the base class of the datasets that use them."""

import http.client
import logging
import shutil
import ssl
import urllib.request
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest import mock

from torch_geometric.data import InMemoryDataset

from qufg_lightning.errors import DamagedFileError
from qufg_lightning.utils.files import write_atomically
from qufg_lightning.utils.hashing import compute_sha256

log = logging.getLogger(__name__)

GITHUB_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 60


def download_file(url: str, path: Path, sha256: str) -> None:
    """Download `url` with TLS verification. `path` is created only if the content has the given `sha256`."""
    log.info("Downloading %s", url)
    with (
        write_atomically(path) as temporary_path,
        urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context()) as body,
    ):
        with temporary_path.open("wb") as file:
            shutil.copyfileobj(body, file)
        if (actual := compute_sha256(temporary_path)) != sha256:
            raise DamagedFileError(f"{url} has SHA-256 {actual}, expected {sha256}")


def enforce_content_length() -> AbstractContextManager[Any]:
    """Return a context in which a response body shorter than its `Content-Length` raises an error.

    `HTTPResponse.read(size)` reports a dropped connection as a normal end of file, so the download
    functions of PyG and OGB accept a truncated body.
    """
    read_chunk = http.client.HTTPResponse.read

    def read_checked_chunk(response: http.client.HTTPResponse, amt: int | None = None) -> bytes:
        chunk = read_chunk(response, amt)
        if amt and not chunk and response.length:
            raise ConnectionError(f"the response is {response.length:,} bytes shorter than Content-Length")
        return chunk

    return mock.patch.object(http.client.HTTPResponse, "read", read_checked_chunk)


class VerifiedDataset(InMemoryDataset):
    """A dataset whose downloads are verified against SHA-256 checksums. A subclass implements `process`.

    Args:
        root: The directory of the raw files.
        checksums: The SHA-256 of each raw file, by URL.
    """

    processed_file_names = "data.pt"

    def __init__(self, root: str, checksums: dict[str, str]) -> None:
        self.checksums = checksums
        super().__init__(root)
        self.load(self.processed_paths[0])

    @property
    def raw_dir(self) -> str:
        return self.root

    @property
    def raw_file_names(self) -> list[str]:
        return [url.rpartition("/")[2] for url in self.checksums]

    def download(self) -> None:
        for (url, sha256), path in zip(self.checksums.items(), self.raw_paths, strict=True):
            download_file(url, Path(path), sha256)
