"""Validation of the mappings in study and experiment files against dataclasses."""

from argparse import ArgumentError
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

from jsonargparse import ArgumentParser

from qufg_lightning.config.shipped import find_file
from qufg_lightning.errors import InputError, require


def parse_dataclass[T](schema: type[T], content: Any, location: str) -> T:
    """Instantiate the dataclass `schema` from the mapping `content`.

    Args:
        schema: The dataclass. A field that does not accept None takes its default if its value is null.
        content: The parsed YAML. None is an empty mapping.
        location: The name of `content` in error messages.

    Returns:
        The instance.

    Raises:
        InputError: If a key is unknown or missing, or a value is invalid.
    """
    require(isinstance(content, dict | None), f"{location} must be a mapping, got {content!r}")
    hints, values = get_type_hints(schema), {}
    for key, value in (content or {}).items():
        require(key in hints, f"{location} has the unknown key {key!r}; the keys are {', '.join(hints)}")
        if value is not None or type(None) in get_args(hints[key]):
            values[key] = value
    try:
        return schema(**vars(_create_parser(schema).parse_object(values, defaults=False)))  # type: ignore[arg-type]
    except (ArgumentError, InputError) as error:
        message = str(error)
        # The parser's type errors list each member of a union on several lines.
        if key := next((key for key in values if message.startswith(f'Parser key "{key}"')), None):
            type_name = hints[key].__name__ if isinstance(hints[key], type) else hints[key]
            message = f"{key} must be of type {type_name}, got {values[key]!r}"
        raise InputError(f"in {location}, {message}") from None


def resolve_configs(names: str | list, directory: Path) -> list[dict[str, Any]]:
    """Return an override for each config in `names`, which is a file in `directory` or a shipped config."""
    names = [names] if isinstance(names, str) else names
    return [{"config": str(find_file("config", str(name), directory).absolute())} for name in names]


@cache
def _create_parser(schema: type) -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(schema)
    return parser
