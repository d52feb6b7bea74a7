"""Errors that the user can fix. The command line prints them without a traceback."""

from collections.abc import Collection
from typing import Any


class InputError(ValueError):
    """Invalid data, options or files."""


class DamagedFileError(InputError):
    """A stored file is truncated or fails its checksum."""


class DivergenceError(InputError):
    """Training produced a loss that is not finite."""


def require(condition: Any, message: str) -> None:
    """Raise `InputError` with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def validate_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    require(value in choices, f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def validate_fraction(name: str, value: float) -> None:
    require(0 <= value <= 1, f"{name} must be in [0, 1], got {value}")


def validate_count(name: str, value: int, minimum: int = 1, maximum: int | None = None) -> None:
    require(value >= minimum, f"{name} must be at least {minimum}, got {value}")
    require(maximum is None or value <= maximum, f"{name} must be at most {maximum}, got {value}")


def validate_non_negative(name: str, value: float) -> None:
    require(0 <= value < float("inf"), f"{name} must be finite and not negative, got {value}")
