"""Atomic writes and verified reads."""

import pickle
import stat
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from qufg_lightning.errors import DamagedFileError, InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is completely written."""
    temporary_path = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):  # write errors have no filename
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def save_tensors(path: Path, content: Any) -> None:
    """Call `torch.save` atomically. A full disk raises `OSError`, since a Python file object is used."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def verify_archive(path: Path) -> None:
    """Verify the CRC-32 of each entry of a ZIP archive, such as a `.pt` or `.npz` file.

    Raises:
        DamagedFileError: If the file is truncated or an entry fails its checksum.
    """
    with path.open("rb") as file, _report_damage(path), zipfile.ZipFile(file) as archive:
        if entry := archive.testzip():
            raise zipfile.BadZipFile(f"checksum mismatch in {entry}")
        # No checksum covers this attribute, and `torch.load` returns uninitialised memory if it is set.
        if any(i.file_size and i.external_attr & stat.FILE_ATTRIBUTE_DIRECTORY for i in archive.infolist()):
            raise zipfile.BadZipFile("a file entry is marked as a directory")


def load_tensors(path: Path) -> Any:
    """Read a file of `torch.save` without unpickling objects.

    The file is a ZIP archive with a CRC-32 for each entry, which `torch.load` does not verify.

    Raises:
        DamagedFileError: If the file is truncated or an entry fails its checksum.
    """
    verify_archive(path)
    with path.open("rb") as file, _report_damage(path):
        return torch.load(file, map_location="cpu", weights_only=True)


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError as error:
        raise InputError(f"{path} contains Python objects, which are never loaded") from error
    except MemoryError:
        raise
    except Exception as error:  # the exception type depends on which bytes are damaged
        raise DamagedFileError(f"{path} is truncated or damaged") from error
