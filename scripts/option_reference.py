"""Generate the option reference from the command-line parsers and the constructors' signatures.

argparse and jsonargparse have no public way to enumerate options, so this module uses private attributes.
"""

import argparse
import inspect
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

from jsonargparse._parameter_resolvers import ParamData, get_signature_parameters
from pytorch_lightning import Callback, LightningDataModule
from torch import nn

from qufg_lightning import cli
from qufg_lightning.datamodules import Split
from qufg_lightning.noise import Noise
from scripts.api_reference import collect_exports
from scripts.scores import format_table

CONFIGURABLE_BASE_CLASSES = (nn.Module, LightningDataModule, Split, Noise, Callback)
TABLE_HEADER = ["Option", "Type", "Default", "Description"]
TRAINER_PREFIX = "--trainer."
CLASS_PAGE_INTRODUCTION = """\
The constructor options of each class in `qufg_lightning.{package}`. On the command line, prefix an option
with the path of its object, as in `--model.network.dropout`. In a config it is nested under `init_args`."""


def format_type(annotation: Any) -> str:
    """Format a type annotation without module names."""
    if annotation is inspect.Parameter.empty:
        return ""
    return "`" + re.sub(r"\b(?:[a-z_]\w*\.)+", "", inspect.formatannotation(annotation)) + "`"


def format_default(value: Any) -> str:
    """Format a default value in YAML's notation."""
    if value is inspect.Parameter.empty:
        return "required"
    if value is None or isinstance(value, bool):
        return {None: "`null`", True: "`true`", False: "`false`"}[value]
    if isinstance(value, tuple | list):
        return f"`[{', '.join(map(str, value))}]`"
    return f"`{value}`" if isinstance(value, str | int | float | Path) and value != "" else f"`{value!r}`"


def format_description(text: str | None) -> str:
    """Return the first paragraph of `text` on one line, with reST roles reduced to code spans."""
    paragraph = (text or "").strip().partition("\n\n")[0]
    return re.sub(r":\w+:`~?", "`", " ".join(paragraph.split()))


def format_option_table(rows: Iterable[list[str]]) -> str:
    """Format rows of option, type, default and description."""
    rows = list(rows)
    return format_table(TABLE_HEADER, rows) if rows else "No options."


def capture_parser(*arguments: str) -> argparse.ArgumentParser:
    """Return the parser that handles `qufg ARGUMENTS --help`."""
    patch = mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True)
    with patch as print_help, suppress(SystemExit):
        cli.main([*arguments, "--help"])
    return print_help.call_args.args[0]


def make_action_row(action: argparse.Action) -> list[str]:
    """Return the table row of a command-line argument."""
    long_options = (option for option in action.option_strings if option.startswith("--"))
    name = next(long_options, action.metavar or action.dest)
    description = format_description(
        re.sub(r"%(\(\w+\)s|%)", lambda m: m[0] % vars(action), action.help or "")
    )
    if action.default is argparse.SUPPRESS:
        return [f"`{name}`", "", "", description]
    annotation = getattr(action, "_typehint", None) or action.type
    if annotation is None or inspect.isroutine(annotation):
        annotation = str if action.default is None else type(action.default)
    default = inspect.Parameter.empty if action.required else action.default
    return [f"`{name}`", format_type(annotation), format_default(default), description]


def list_option_rows(parser: argparse.ArgumentParser) -> list[list[str]]:
    """Return the table rows of a parser's visible arguments, except for `--help`."""
    actions = (action for action in parser._actions if action.help != argparse.SUPPRESS)
    return [make_action_row(action) for action in actions if action.dest != "help"]


def generate_command_page() -> str:
    """Return the Markdown page with the options of every command."""
    (subparsers,) = (action for action in capture_parser()._actions if action.choices)
    sections, trainer_rows = ["# Commands"], {}
    for command in subparsers._choices_actions:
        parser = capture_parser(command.dest)
        rows = list_option_rows(parser)
        shared_rows = {row[0]: row for row in rows if row[0].startswith(f"`{TRAINER_PREFIX}")}
        trainer_rows = shared_rows | trainer_rows
        sections += [
            f"## qufg {command.dest}",
            f"{command.help[0].upper()}{command.help[1:]}.",
            format_option_table(row for row in rows if row[0] not in shared_rows),
            "It also takes the [Trainer options](#trainer-options)." if shared_rows else parser.epilog or "",
        ]
    sections += ["## Trainer options", format_option_table(trainer_rows.values())]
    return "\n\n".join(sections) + "\n"


def make_parameter_row(parameter: ParamData, linked_names: set[str]) -> list[str]:
    """Return the table row of a constructor parameter. The data module supplies `linked_names`."""
    default = "from the data" if parameter.name in linked_names else format_default(parameter.default)
    return [
        f"`{parameter.name}`",
        format_type(parameter.annotation),
        default,
        format_description(parameter.doc),
    ]


def generate_class_pages() -> dict[str, str]:
    """Return the Markdown page with the constructor options of each subpackage's classes, by subpackage."""
    link_actions = capture_parser("fit")._links_group._group_actions
    linked_names = {action.target[0].rpartition(".")[2] for action in link_actions}
    pages = {}
    for package, objects in collect_exports().items():
        sections = []
        for name, exported in objects.items():
            is_configurable = inspect.isclass(exported) and issubclass(exported, CONFIGURABLE_BASE_CLASSES)
            if not is_configurable or inspect.isabstract(exported):
                continue
            rows = (
                make_parameter_row(parameter, linked_names if package == "networks" else set())
                for parameter in get_signature_parameters(exported, logger=False)
            )
            api_url = f"../api/{package}.md#qufg_lightning.{package}.{name}"
            summary = f"{format_description(exported.__doc__)} ([API]({api_url}))"
            sections += [f"## {name}", summary, format_option_table(rows)]
        if sections:
            introduction = CLASS_PAGE_INTRODUCTION.format(package=package)
            pages[package] = "\n\n".join([f"# Options of {package}", introduction, *sections]) + "\n"
    return pages
