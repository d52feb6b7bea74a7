"""The classes that a checkpoint's config may name. They are validated before any import."""

import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from qufg_lightning.errors import InputError

# Public classes only: a longer path could reach any object through a module's imports.
TRUSTED_CLASS_PATTERN = re.compile(
    r"qufg_lightning\.(spectral|layers|networks|noise|datamodules|modules)\.[A-Z]\w*"
    r"|torch\.optim(\.lr_scheduler)?\.[A-Z]\w*|pytorch_lightning\.cli\.ReduceLROnPlateau"
)
PYG_DATASET_PATTERN = re.compile(r"torch_geometric\.datasets\.[A-Z]\w*")
PLAIN_TYPES = (str, int, float, bool, type(None), Path, Ellipsis)


class AllowList:
    """The trusted classes, and those that the user passes explicitly under the same option.

    Args:
        explicit_options: The user's values under short dotted options.
    """

    def __init__(self, explicit_options: Iterable[tuple[str, Any]]) -> None:
        # The items of a list are recorded under the list's option.
        self._explicit_options = {
            (re.sub(r"\+|\.\d+\b", "", option), str(value)) for option, value in explicit_options
        }

    def validate_component(self, option: str, component: Any) -> None:
        """Reject a `{class_path, init_args}` tree that would instantiate a class that is not allowed."""
        if not isinstance(component, dict) or set(component) - {"class_path", "init_args", "dict_kwargs"}:
            raise _create_error(option, component)
        path = str(component.get("class_path"))
        is_dataset = PYG_DATASET_PATTERN.fullmatch(path)
        if not (
            is_dataset or TRUSTED_CLASS_PATTERN.fullmatch(path) or (option, path) in self._explicit_options
        ):
            raise _create_error(option, path)
        try:
            component_class = pkgutil.resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"the checkpoint names {path}, which cannot be imported: {error}") from error
        arguments = {**(component.get("init_args") or {}), **(component.get("dict_kwargs") or {})}
        for name, value in arguments.items():
            # Some datasets unpickle their raw files, so a name must stay inside the data directories.
            if is_dataset and isinstance(value, str) and re.search(r"[/\\:]|\.\.", value):
                raise _create_error(f"{option}.{name}", value)
        self.validate_arguments(option, component_class, arguments)

    def validate_arguments(self, option: str, component_class: type, arguments: dict[str, Any]) -> None:
        """Reject constructor `arguments` that would instantiate a class that is not allowed."""
        hints: dict[str, Any] = {}
        for base in reversed(inspect.getmro(component_class)):
            with suppress(NameError, TypeError):
                hints |= get_type_hints(base.__init__)  # type: ignore[misc]
        for name, value in arguments.items():
            if not str(name).isidentifier():
                raise _create_error(option, name)
            object_types = set(_iterate_leaf_types(hints.get(name, Any))).difference(PLAIN_TYPES)
            self._validate_value(f"{option}.{name}", value, object_types)

    def _validate_value(self, option: str, value: Any, object_types: set[Any]) -> None:
        """Where an object is expected, the parser reads text as a class path or a config file's name."""
        if isinstance(value, dict) and ("class_path" in value or object_types - {Any}):
            self.validate_component(option, value)
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self._validate_value(option, item, object_types)
        elif isinstance(value, str) and object_types and (option, value) not in self._explicit_options:
            is_plain_text = re.fullmatch(r"[\w -]*", value) and not Path(value).is_file()
            if object_types != {Any} or not is_plain_text:
                raise _create_error(option, value)


def _iterate_leaf_types(hint: Any) -> Iterator[Any]:
    if get_origin(hint) is Literal:
        return
    arguments = get_args(hint)
    if not arguments or get_origin(hint) is type or isinstance(arguments[0], list):  # a class or a callable
        yield get_origin(hint) or hint
        return
    for argument in arguments:
        yield from _iterate_leaf_types(argument)


def _create_error(option: str, value: Any) -> InputError:
    return InputError(
        f"the checkpoint's config sets {option} to {value!r}, which is outside qufg_lightning, PyTorch's "
        f"optimisers and PyG's datasets. If you trust the file, pass --trust_code, or give --{option} again."
    )
