"""The command-line arguments that `qufg tune` and `qufg compare` share."""

import argparse
from pathlib import Path

MAX_WORKERS = 128


def create_batch_parser(command: str, file_kind: str, description: str) -> argparse.ArgumentParser:
    """Create a parser for `parse_known_args`. The remaining arguments are options of `qufg fit`."""
    epilog = "Options of `qufg fit`, such as `--trainer.max_epochs 50`, may follow and apply to every run."
    parser = argparse.ArgumentParser(f"qufg {command}", None, description, epilog, allow_abbrev=False)
    parser.add_argument("file", metavar=file_kind.upper(), help=f"a YAML file or a shipped {file_kind}")
    output_help = f"the directory to write or resume; logs/{command}/NAME by default"
    parser.add_argument("--output", type=Path, metavar="DIR", help=output_help)
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="number of concurrent runs")
    return parser
