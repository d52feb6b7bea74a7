"""Open PyG datasets. Data directories are read-only; downloads and processed files go to the cache."""

import inspect
import os
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch_geometric.data import Data, Dataset, InMemoryDataset
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from qufg_lightning.datasets.download import enforce_content_length
from qufg_lightning.errors import InputError
from qufg_lightning.utils.cache import MANIFEST_NAME, get_cache_directory, remove_if_invalid, write_manifest
from qufg_lightning.utils.files import verify_archive
from qufg_lightning.utils.hashing import compute_digest

# OGB saves `Data` objects and reads them with `torch.load`, which rejects classes that are not allow-listed.
DATA_CLASSES: list[Any] = [Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]


def get_search_directories(*names: str) -> list[Path]:
    """Return `$QUFG_DATA/<name>` for each name, followed by the download directory in the cache."""
    data_directory = os.environ.get("QUFG_DATA")
    directories = [Path(data_directory, name).expanduser() for name in names] if data_directory else []
    return [*directories, get_cache_directory("downloads") / names[0]]


def open_dataset(dataset_class: type[Dataset], root: str | None = None, **options: Any) -> Dataset:
    """Instantiate a PyG dataset without writing to its data directory.

    Missing raw files are downloaded to the cache. Downloaded and processed files are verified against
    their checksums on every call, and are recreated if they are incomplete or damaged.

    Args:
        dataset_class: The dataset class.
        root: The data directory. Defaults to `$QUFG_DATA/<class name>`, with or without the suffix
            "Dataset" or "GraphDataset", and to `$QUFG_DATA/OGB` for OGB's classes.
        **options: Other arguments of `dataset_class`.

    Returns:
        The loaded dataset.

    Raises:
        InputError: If the download fails or a raw file cannot be read.
    """
    root_parameter = inspect.signature(dataset_class).parameters.get("root")
    if root_parameter is None:
        return dataset_class(**options)
    name = dataset_class.__name__
    directory_names = _get_directory_names(dataset_class)
    *roots, download_directory = get_search_directories(*directory_names)
    expected_root = Path("$QUFG_DATA", directory_names[0])
    # The parser fills in the constructor's default, which is treated as no root.
    if root and root != root_parameter.default and Path(root) not in (*roots, download_directory):
        expected_root = Path(root).expanduser()
        roots = [expected_root]

    def instantiate_dataset(directory: Path, download_root: Path | None = None) -> Dataset:
        context = {"options": options, "download_root": download_root, "expected_root": expected_root}
        subclass = type(name, (_CacheMixin, dataset_class), {f"_{k}": v for k, v in context.items()})
        dataset = subclass(root=str(directory.absolute()), **options)
        if isinstance(dataset, InMemoryDataset):
            dataset.__class__ = dataset_class  # the dynamic subclass cannot be pickled
        return dataset

    with (
        FileLock(get_cache_directory("processed") / f"{name}.lock"),
        torch.serialization.safe_globals(DATA_CLASSES),
    ):
        for directory in filter(Path.is_dir, roots):
            with suppress(_RawFilesNotFoundError):
                return instantiate_dataset(directory)
        # Transforms do not affect the download.
        key = compute_digest(sorted(item for item in options.items() if not callable(item[1])))
        download_root = (download_directory / key).absolute()
        remove_if_invalid(download_root)
        return instantiate_dataset(download_root, download_root)


def _get_directory_names(dataset_class: type[Dataset]) -> Sequence[str]:
    name = dataset_class.__name__
    if name.endswith("PropPredDataset"):
        return ["OGB"]
    short_name = name.removesuffix("Dataset").removesuffix("Graph") or name
    return getattr(dataset_class, "directory_names", [name, short_name])


class _RawFilesNotFoundError(Exception):
    """A data directory does not contain all raw files of a dataset."""


class _CacheMixin(Dataset):
    """Redirects the download and processing steps of a dataset class to verified cache directories."""

    _options: dict[str, Any]
    _download_root: Path | None  # None when `root` is a data directory
    _expected_root: Path  # for error messages

    @cached_property
    def processed_dir(self) -> str:
        stats = {path: Path(path).stat() for path in self.raw_paths if Path(path).exists()}
        files = [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()]
        key = compute_digest(type(self).__name__, self.root, sorted(self._options.items()), files)
        return str(get_cache_directory("processed") / key)

    def _download(self) -> None:
        if self._download_root is None:
            if not (self.raw_paths and all(Path(path).exists() for path in self.raw_paths)):
                raise _RawFilesNotFoundError
        elif not (self._download_root / MANIFEST_NAME).exists():
            try:
                with enforce_content_length():
                    super()._download()
            except Exception as error:  # the exception type depends on the download library
                raise self._make_not_found_error(f"download failed: {error}") from error
            write_manifest(self._download_root)

    def _process(self) -> None:
        directory = Path(self.processed_dir)
        # The repr of a transform does not identify its behaviour, so its output is never reused.
        if self.force_reload or self._options.get("pre_transform") or self._options.get("pre_filter"):
            (directory / MANIFEST_NAME).unlink(missing_ok=True)
        remove_if_invalid(directory)
        if directory.exists():
            return
        for path in map(Path, self.raw_paths):
            if path.suffix == ".npz" and path.exists():
                verify_archive(path)
        self.log = False
        try:
            super()._process()
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the exception type depends on the file format and the damaged bytes
            if isinstance(error, FileNotFoundError) and self._download_root:
                raise self._make_not_found_error(str(error)) from error
            if getattr(error, "errno", None) or not self.raw_paths:
                raise
            raise InputError(
                f"cannot process {', '.join(_find_files(error, self.raw_dir) or self.raw_paths)} "
                f"({type(error).__name__}: {error}). Replace the file if it is truncated or damaged."
            ) from error
        write_manifest(directory)

    def _make_not_found_error(self, reason: str) -> InputError:
        names = ", ".join(os.path.relpath(path, self.raw_dir) for path in self.raw_paths)
        directory = self._expected_root / os.path.relpath(self.raw_dir, self._download_root)
        return InputError(
            f"the dataset {type(self).__name__} was not found ({reason}). Put {names} in {directory}."
        )


def _find_files(error: Exception, directory: str) -> list[str]:
    """Return the files in `directory` that the innermost possible stack frame of `error` refers to."""
    paths = {str(path) for path in Path(directory).rglob("*") if path.is_file()}
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if matches := paths & {str(v) for v in frame.f_locals.values() if isinstance(v, str | Path)}:
            return sorted(matches)
    return []
