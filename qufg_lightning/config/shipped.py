"""Configs, experiments and studies: a user's file, or one that ships with the package."""

from pathlib import Path
from typing import Any

import yaml

from qufg_lightning.errors import InputError, require

PACKAGE = Path(__file__).parents[1]
# The files are inside the package in a wheel, and next to it in a checkout.
ROOT = PACKAGE if (PACKAGE / "configs").is_dir() else PACKAGE.parent
SHIPPED_DIRECTORIES = {
    "config": ROOT / "configs",
    "experiment": ROOT / "configs/experiments",
    "study": ROOT / "tuning",
}


def list_shipped_names(kind: str) -> list[str]:
    directory = SHIPPED_DIRECTORIES[kind]
    paths = directory.glob("*/*.yaml" if kind == "config" else "*.yaml")
    names = (path.relative_to(directory).with_suffix("").as_posix() for path in paths)
    return sorted(name for name in names if not name.startswith("experiments/"))


def find_file(kind: str, name: str, directory: Path = Path()) -> Path:
    """Return the file `name` in `directory`, or else the shipped `kind` of that name."""
    if (directory / name).is_file():
        return directory / name
    names = list_shipped_names(kind)
    if name.removesuffix(".yaml") in names:
        return SHIPPED_DIRECTORIES[kind] / f"{name.removesuffix('.yaml')}.yaml"
    similar = [other for other in names if other.split("/")[0] == name.split("/")[0]]
    raise InputError(f"the {kind} {name!r} is neither a file nor one of {', '.join(similar or names)}")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    require(isinstance(content, dict), f"{path} must contain a YAML mapping of options")
    return content
