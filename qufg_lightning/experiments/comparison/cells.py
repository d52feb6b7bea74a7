"""Expansion of an experiment into cells, which are all validated before the first run starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path

from qufg_lightning.config.options import Options
from qufg_lightning.errors import InputError, require, validate_choice, validate_count
from qufg_lightning.experiments.comparison.config import ExperimentConfig
from qufg_lightning.experiments.schema import resolve_configs
from qufg_lightning.experiments.tuning.space import SearchSpace

MAX_RUNS = 100_000
# The data options that must be equal for all models of a dataset and condition.
SHARED_DATA_OPTIONS = ("split", "noise", "repeat")


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one dataset under one condition."""

    dataset: str
    condition: str
    model: str
    options: Options
    seed_count: int
    space: SearchSpace | None

    def get_seed(self, repeat: int) -> int:
        return self.options.config.seed_everything + repeat

    def get_options(self, repeat: int) -> Options:
        return self.options.with_repeat(self.get_seed(repeat), repeat)

    def __str__(self) -> str:
        return _describe_cell(self.dataset, self.condition, self.model)


def create_cells(
    experiment: ExperimentConfig,
    directory: Path,
    fit_arguments: Sequence[str],
    seed_count: int | None,
    filters: Sequence[str],
) -> list[Cell]:
    """Parse and validate the options of each cell.

    Args:
        experiment: The experiment.
        directory: The directory against which config paths are resolved.
        fit_arguments: Command-line options for every run.
        seed_count: Overrides the seed counts of `experiment`, unless None.
        filters: The values of `--only`, such as `model=GCN`.

    Returns:
        The cells, ordered by dataset, condition and model.
    """
    grid, cells = _filter_grid(experiment, filters), []
    require(grid, "the experiment has no run" + (" that matches --only" if filters else ""))
    seed_counts = {name: seed_count or model.seeds for name, model in experiment.models.items()}
    run_count = sum(seed_counts[model] for _, _, model in grid)
    validate_count("the run count (cells x seeds)", run_count, maximum=MAX_RUNS)
    for names in grid:
        dataset, condition = experiment.datasets[names[0]], experiment.conditions[names[1]]
        model, space = experiment.models[names[2]], None
        configs = [model.config] if isinstance(model.config, str) else model.config
        try:
            arguments = [
                *resolve_configs([str(name).replace("{dataset}", names[0]) for name in configs], directory),
                *(entry.options for entry in (experiment, dataset, model, condition)),
                {"data.noise+": condition.noise} if condition.noise else {},
                *fit_arguments,
            ]
            options = Options(arguments)
            if experiment.search and condition.tuned and (ranges := experiment.search.space | model.space):
                space = SearchSpace(ranges)
                noise_options = ", ".join(option for option in space.ranges if "data.noise" in option)
                require(not noise_options, f"{noise_options} cannot be searched: all models share the noise")
                space.validate_values(arguments)
        except InputError as error:
            raise InputError(f"for {_describe_cell(*names)}: {error}") from None
        cells.append(Cell(*names, options, seed_counts[names[2]], space))
    _validate_shared_data(cells)
    return cells


def iterate_runs(cells: Sequence[Cell]) -> Iterator[tuple[Cell, int]]:
    """Yield each cell and repeat, ordered so that runs with the same data are consecutive."""
    for group in _group_cells(cells):
        for repeat in range(max(cell.seed_count for cell in group)):
            yield from ((cell, repeat) for cell in group if repeat < cell.seed_count)


def _describe_cell(dataset: str, condition: str, model: str) -> str:
    return f"{model} on {dataset}" + (f" ({condition})" if condition else "")


def _group_cells(cells: Sequence[Cell]) -> list[list[Cell]]:
    return [list(group) for _, group in groupby(cells, lambda cell: (cell.dataset, cell.condition))]


def _filter_grid(experiment: ExperimentConfig, filters: Sequence[str]) -> list[tuple[str, str, str]]:
    axes = {"dataset": experiment.datasets, "condition": experiment.conditions, "model": experiment.models}
    selected: dict[str, list[str]] = {axis: [] for axis in axes}
    for item in filters:
        axis, _, name = item.partition("=")
        require(axis in axes, f"--only takes dataset=NAME, condition=NAME or model=NAME, got {item!r}")
        validate_choice(f"the {axis} of --only", name, axes[axis])
        selected[axis].append(name)
    allowed = set(product(*(selected[axis] or axes[axis] for axis in axes)))
    return [names for names in experiment.iterate_grid() if names in allowed]


def _validate_shared_data(cells: Sequence[Cell]) -> None:
    for first, *others in _group_cells(cells):
        for name, cell in product(SHARED_DATA_OPTIONS, others):
            expected, actual = (item.options.settings["data"].get("init_args", {}) for item in (first, cell))
            require(
                (expected.get(name) or None) == (actual.get(name) or None),
                f"{first.model} and {cell} differ in data.{name}, so they cannot be compared. "
                "Set it for the dataset or the condition.",
            )
