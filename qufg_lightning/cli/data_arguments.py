"""Argument parsing for `qufg inspect` and `qufg denoise`."""

import argparse
from collections.abc import Sequence

from pytorch_lightning.cli import LightningArgumentParser

from qufg_lightning.config.options import Options
from qufg_lightning.datamodules import GraphData


def make_command_parser(command: str, description: str) -> argparse.ArgumentParser:
    """Return a parser for a command's options. Unrecognised arguments are passed to `build_data_module`."""
    return argparse.ArgumentParser(
        prog=f"qufg {command}",
        description=description,
        epilog="Specify the data as for `qufg fit`: `--data.edges edges.csv --data.nodes nodes.csv`, "
        "`--data PlanetoidData --data.name Cora`, or `--config cora/qufg`. "
        "`--data.help TableData` lists a data module's options.",
        allow_abbrev=False,
    )


def build_data_module(arguments: Sequence[str], command: str) -> GraphData:
    """Instantiate the data module that the `--data` and `--config` arguments specify."""
    options = Options(arguments, command)
    # The full parser links the network to `num_classes`, which is undefined for unlabelled data.
    options.parser = LightningArgumentParser()
    options.parser.add_subclass_arguments(GraphData, "data")
    return options.build_data()
