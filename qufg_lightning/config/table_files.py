"""The file paths of a `TableData`. A checkpoint stores file names, and its run directory the full paths."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qufg_lightning.config.arguments import flatten_settings
from qufg_lightning.config.shipped import read_yaml

FILE_ARGUMENTS = ("edges", "nodes", "features")


def remove_table_directories(data: dict[str, Any]) -> dict[str, Any]:
    """Return the data module settings, with each path outside the working directory reduced to its name."""

    def shorten_path(path: str) -> str:
        is_external = Path(path).is_absolute() or path.startswith("~") or ".." in Path(path).parts
        return Path(path).name if is_external else path

    files = _map_paths(_get_files(data), shorten_path)
    return {**data, "init_args": data["init_args"] | files} if files else data


def resolve_table_paths(data: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    """Undo `remove_table_directories`, if the checkpoint is in its run directory and the files exist."""
    config_path, record_path = checkpoint.with_name("config.yaml"), checkpoint.with_name("run.json")
    if not (_get_files(data) and config_path.is_file() and record_path.is_file()):
        return data
    original = read_yaml(config_path).get("data", {})
    if _get_files(remove_table_directories(original)) != _get_files(data):
        return data
    original_directory = Path(json.loads(record_path.read_bytes()).get("working_folder", ""))

    # The current directory takes precedence only if the run directory has been moved.
    prefers_original_directory = (
        checkpoint.resolve().is_relative_to(original_directory) and original_directory != Path.cwd()
    )
    directories = (original_directory, Path()) if prefers_original_directory else (Path(), original_directory)

    def resolve_path(path: str) -> str:
        return next((str(parent / path) for parent in directories if (parent / path).is_file()), path)

    return {**data, "init_args": data["init_args"] | _map_paths(_get_files(original), resolve_path)}


def list_table_paths(data: dict[str, Any]) -> list[str]:
    """Return the file paths in the settings of a data module."""
    return list(flatten_settings(_get_files(data)).values())


def _get_files(data: dict[str, Any]) -> dict[str, Any]:
    arguments = data.get("init_args") or {}
    return {name: arguments[name] for name in FILE_ARGUMENTS if isinstance(arguments.get(name), str | dict)}


def _map_paths(value: Any, function: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_paths(item, function) for key, item in value.items()}
    return function(value) if isinstance(value, str) else value
