"""Normalisation of command-line arguments and option mappings for jsonargparse."""

import json
import pkgutil
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from qufg_lightning import networks
from qufg_lightning.config.shipped import find_file, read_yaml
from qufg_lightning.networks.interface import SupportsDefaultFramelet

#: A command-line token, or plain values under dotted options.
Argument = str | Mapping[str, Any]

NETWORK_OPTION, FRAMELET_OPTION = "model.network", "model.network.framelet"
# Read before parsing, so their values must be attached to them.
EARLY_OPTIONS = ("config", "ckpt_path", "trust_code", "model", "data", "trainer", "optimizer", "lr_scheduler")
# Classes without arguments. Selecting one makes the parser discard the arguments of the previous class.
RESET_CLASSES = {"network": "torch.nn.Identity", "bank": "qufg_lightning.spectral.Haar"}


def shorten_option(option: str) -> str:
    """Return `option` without its dashes and the optional parts `init_args` and `class_path`."""
    return str(option).lstrip("-").replace(".init_args", "").removesuffix(".class_path")


def flatten_settings(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Return nested settings under their short dotted options, such as `model.network.dropout`."""
    if isinstance(settings, list) and any(isinstance(item, dict) for item in settings):
        settings = dict(enumerate(settings))
    if not isinstance(settings, dict):
        return {prefix: settings}
    flattened: dict[str, Any] = {}
    for key, value in settings.items():
        flattened |= flatten_settings(value, shorten_option(f"{prefix}.{key}").lstrip("."))
    return flattened


def normalize_arguments(arguments: Sequence[Argument]) -> Iterator[str]:
    """Yield `--option=value` for each option, with shipped configs and short network names resolved."""
    remaining = [token for argument in arguments for token in _serialize_argument(argument)][::-1]
    while remaining:
        option, equals, value = remaining.pop().partition("=")
        option = "--config" if option == "-c" else option
        name = shorten_option(option) if option.startswith("--") else ""
        if not equals and name.partition(".")[0] in EARLY_OPTIONS:
            if remaining and not remaining[-1].startswith("-"):
                equals, value = "=", remaining.pop()
            elif name == "trust_code":
                equals, value = "=", "true"
        if name == "config" and value and not _is_mapping(value):
            value = str(find_file("config", value))
        if name == NETWORK_OPTION and value in networks.__all__:  # PyG has classes with the same names
            value = f"{networks.__name__}.{value}"
        yield option + equals + value


def read_explicit_options(argument: str) -> dict[str, Any]:
    """Return the values of a normalised `argument` by short dotted option. Scalars remain strings."""
    option, _, value = argument.partition("=")
    if option == "--config" and not _is_mapping(value):
        return flatten_settings(read_yaml(Path(value)))
    is_structured = _is_mapping(value) or re.match(r"\s*\[\s*\{", value)
    content = yaml.safe_load(value) if is_structured else value
    return flatten_settings(content if option == "--config" else {option.lstrip("-"): content})


def prepare_parser_arguments(base: dict[str, Any], arguments: list[str]) -> Iterator[str]:
    """Yield `base` and then the normalised `arguments`, so that a new network or bank has its own defaults.

    The parser would otherwise pass QUFG's `activation: null` to a GCN, and Entropy's `alpha` to Sigmoid.
    """
    yield f"--config={json.dumps(base)}"
    current = flatten_settings(base)
    for argument in arguments:
        explicit_options = read_explicit_options(argument)
        for option in sorted(explicit_options):  # a class precedes its arguments
            if option.startswith(f"{FRAMELET_OPTION}.") and current.get(FRAMELET_OPTION) in (None, "null"):
                defaults = _get_framelet_defaults(str(current.get(NETWORK_OPTION)))
                yield from normalize_arguments([defaults])
                current |= flatten_settings(defaults)
            reset_class, previous = RESET_CLASSES.get(option.split(".")[-1]), current.get(option)
            if (
                reset_class
                and previous
                and str(previous).split(".")[-1] != str(explicit_options[option]).split(".")[-1]
            ):
                yield f"--{option}={reset_class}"
                current = {key: value for key, value in current.items() if not key.startswith(f"{option}.")}
            current[option] = explicit_options[option]
        yield _preserve_nulls(argument)


def _get_framelet_defaults(network: str) -> dict[str, Any]:
    """Return the options that select `network` with its default framelet, if it declares one."""
    try:
        network_class = pkgutil.resolve_name(network) if "." in network else getattr(networks, network)
    except (ImportError, AttributeError, ValueError):
        return {}  # the parser reports it
    if not isinstance(network_class, SupportsDefaultFramelet):
        return {}
    return {NETWORK_OPTION: network, FRAMELET_OPTION: network_class.default_framelet.to_config()}


def _serialize_argument(argument: Argument) -> list[str]:
    """Return the parser's input for `argument`. In a mapping, a class precedes the options that it takes."""
    if isinstance(argument, str):
        return [argument]
    items = sorted(
        argument.items(), key=lambda item: (item[0] != "config", shorten_option(item[0]).count("."))
    )
    return [
        f"--{option.lstrip('-')}={value if isinstance(value, str | Path) else json.dumps(value, default=str)}"
        for option, value in items
    ]


def _preserve_nulls(argument: str) -> str:
    """Rewrite a deeply nested null as a mapping, since the parser would convert it to the text None."""
    option, _, text = argument.partition("=")
    component, *path = shorten_option(option).split(".")
    has_null = text == "null" or re.match(r"\s*[\[{].*\bnull\b", text, re.DOTALL)
    if (
        component not in ("model", "data")
        or len(path) < 2
        or "noise" in path
        or "+" in option
        or not has_null
    ):
        return argument
    value = yaml.safe_load(text)
    for name in reversed(path):
        value = {name: value}
    return f"--{component}={json.dumps(value)}"


def _is_mapping(text: str) -> bool:
    return text.lstrip().startswith("{")
