"""Aggregate the runs in `docs/results` into scores, and format scores as Markdown tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

ROOT = Path(__file__).parent.parent
KEY_COLUMNS = ["model", "dataset", "condition"]
ACCURACY = "test/accuracy"


@dataclass(frozen=True)
class Score:
    """Statistics of one metric over the seeds of one model, dataset and condition, in %."""

    mean: float
    standard_deviation: float
    seed_count: int
    published: float | None = None


type Cell = Score | str | None


class Experiment:
    """The completed runs of a shipped experiment, with the labels and published scores of its file."""

    def __init__(self, name: str, file_name: str = "results.csv") -> None:
        config_path = ROOT / "configs" / "experiments" / f"{name}.yaml"
        config = yaml.safe_load(config_path.read_text(encoding="utf-8"))
        runs = pd.read_csv(
            ROOT / "docs" / "results" / name / file_name, dtype=dict.fromkeys(KEY_COLUMNS, str)
        )
        self.runs = runs[runs["status"] == "complete"].fillna({"condition": ""})
        self.models, self.datasets, self.conditions = (list(self.runs[key].unique()) for key in KEY_COLUMNS)
        self.labels = {
            dataset: config["datasets"][dataset].get("label", dataset) for dataset in self.datasets
        }
        self._groups = dict(iter(self.runs.groupby(KEY_COLUMNS)))
        self._published = dict(flatten_mapping(config.get("published", {})))

    def get_score(
        self, model: str, dataset: str, condition: str = "", metric: str = ACCURACY
    ) -> Score | None:
        """Return the score of one cell of the grid, or None if the cell has no completed run."""
        runs = self._groups.get((model, dataset, condition))
        if runs is None:
            return None
        # A path under `published` may omit the levels that have a single choice.
        keys = {model, dataset, condition, metric}
        published = next((value for path, value in self._published.items() if keys.issuperset(path)), None)
        values = 100 * runs[metric]
        return Score(values.mean(), values.std() if values.nunique() > 1 else 0.0, len(values), published)


def flatten_mapping(mapping: Mapping[Any, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple, Any]]:
    """Yield the key path and the value of each leaf of a nested mapping."""
    for key, value in mapping.items():
        if isinstance(value, Mapping):
            yield from flatten_mapping(value, (*path, str(key)))
        else:
            yield (*path, str(key)), value


def format_cell(cell: Cell, show_seed_count: bool) -> str:
    """Format a score as `mean ± standard deviation (seed count) [published]`."""
    if not isinstance(cell, Score):
        return cell or ""
    text = f"{cell.mean:.1f}"
    if cell.standard_deviation:
        text += f" ± {cell.standard_deviation:.1f}"
    if show_seed_count:
        text += f" ({cell.seed_count})"
    if cell.published is not None:
        text += f" [{cell.published:g}]"
    return text


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format rows of strings as a Markdown table."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def format_score_table(
    header: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str = "Test accuracy"
) -> str:
    """Format a table of scores below a caption. A seed count that all scores share goes in the caption."""
    scores = [cell for row in rows for cell in row if isinstance(cell, Score)]
    seed_counts = {score.seed_count for score in scores}
    show_seed_count = len(seed_counts) > 1
    caption += " in %, mean ± standard deviation"
    caption += " (seeds)" if show_seed_count else f" over {min(seed_counts)} seeds"
    if any(score.published is not None for score in scores):
        caption += " [published]"
    table = format_table(header, ([format_cell(cell, show_seed_count) for cell in row] for row in rows))
    return f"{caption}:\n\n{table}"
