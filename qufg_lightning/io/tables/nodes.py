"""The node table of the target type: labels, split and feature columns."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.data.labels import get_label_mask
from qufg_lightning.errors import InputError, require
from qufg_lightning.io.tables import parsers
from qufg_lightning.io.tables.categories import read_split
from qufg_lightning.io.tables.encoders import (
    MIN_IDENTIFIER_ROWS,
    Encoder,
    Features,
    apply_encoders,
    fit_encoders,
)
from qufg_lightning.io.tables.ids import ID_NAMES, NodeIds
from qufg_lightning.io.tables.labels import LabelColumns
from qufg_lightning.io.tables.sources import TableSources
from qufg_lightning.io.tables.table import Table, format_names

log = logging.getLogger(__name__)

# The columns that Cytoscape adds to every table.
CYTOSCAPE_NAMES = ("suid", "name", "sharedname", "selected")
LEAKAGE_SAMPLE_SIZE, MAX_TARGET_CORRELATION = 2000, 0.999


class NodeTable:
    """A node table with the role of each column.

    Args:
        name: The table's name in `sources`.
        ids: The ids read from the table.
        sources: The files and options. The selected columns are recorded in it.
        stored: The `TableGraph.fitted` of a checkpoint. If it is not empty, labels and split are optional.
    """

    def __init__(self, name: str, ids: NodeIds, sources: TableSources, stored: dict[str, Any]) -> None:
        assert ids.table is not None
        self.name, self.ids, self.table, self.sources, self.stored = name, ids, ids.table, sources, stored
        self.ignored = self._get_columns("ignore_columns")
        self.categorical = self._get_columns("categorical_columns")
        self.explicit_features = self._get_columns("feature_columns") + self.categorical
        self.labels = LabelColumns(name, self.table, sources, stored, self._excluded_columns)
        self.split = self._select_column("split_column", ["split"])
        has_time = sources.get_option(name, "time_column") is not None
        self.time = self._select_column("time_column", []) if has_time else None
        columns = (ids.column, *self.labels.columns, self.split, self.time)
        self.reserved = [column for column in columns if column is not None]
        message = f"id ({self.table.names[ids.column]!r}), label, split and time must be different columns"
        require(len(set(self.reserved)) == len(self.reserved), f"{self.table.path}: {message}")
        self._validate_features(self.explicit_features)

    def read_attributes(self) -> dict[str, Any]:
        """Return the labels, times and split masks that the table has, under their names in a PyG `Data`."""
        attributes = self.labels.read_attributes()
        if self.time is not None:
            attributes["time"] = self._read_times(self.time, attributes.get("y"))
        if self.split is not None:
            log.info("Split: from column %r", self.table.names[self.split])
            subsets = read_split(self.table, self.split, strict=not self.stored)
            attributes |= {"train_mask": subsets == 0, "test_mask": subsets == 2}
            if (subsets == 1).any():
                attributes["val_mask"] = subsets == 1
        return attributes

    def read_features(self, explicit_only: bool, y: Tensor) -> tuple[Features, list[Encoder]]:
        """Return features and encoders. With `explicit_only`, use only the columns that options select."""
        table, selected = self.table, set(self.explicit_features)
        if self.sources.get_option(self.name, "feature_columns") is None and not explicit_only:
            selected.update(list_default_features(table, self.reserved))
        columns, stored = sorted(selected.difference(self.ignored)), self.stored.get("columns")
        features, encoders, used = encode_columns(table, columns, self.categorical, stored, y)
        self._validate_features(used)
        if unused := [table.names[index] for index in table.list_other_columns(used + self.reserved)]:
            log.info("Not used from %s: %s", table.path, format_names(unused))
        return features, encoders

    @property
    def _excluded_columns(self) -> list[int]:
        """The columns that are excluded from label and split detection by name."""
        return [self.ids.column, *self.ignored, *self.explicit_features]

    def _read_times(self, column: int, y: Tensor | None) -> Tensor:
        """Return numbers, or dates in days since 1970-01-01, with NaN for missing values."""
        table = self.table
        if parsers.is_date_column(table, column):
            values = parsers.parse_dates(table, column)
        else:
            values, invalid_mask = parsers.parse_numbers(table, column)
            table.raise_for_invalid_cells(invalid_mask, column, "is not a number or an ISO 8601 date.")
        if y is not None and not self.stored:
            is_missing = np.isnan(values) & get_label_mask(y).numpy()
            table.raise_for_invalid_cells(is_missing, column, "is missing; each labelled node needs a time.")
        log.info("Time: from column %r", table.names[column])
        return torch.from_numpy(values)

    def _get_columns(self, option: str) -> list[int]:
        selectors = () if self.stored else self.sources.get_option(self.name, option) or ()
        return [self.table.get_column(selector, option) for selector in selectors]

    def _select_column(self, option: str, default_keys: Sequence[str]) -> int | None:
        table, selector = self.table, self.sources.get_selector(self.name, option)
        if self.stored:
            return None if selector is None else table.find_column(selector)
        excluded = self._excluded_columns
        if selector is None:
            candidates = [column for column in table.find_columns(default_keys) if column not in excluded]
            column = table.select_default_column(candidates, option)
        else:
            column = table.get_column(selector, option)
        self.sources.record_choice(self.name, option, table, column)
        return column

    def _validate_features(self, columns: list[int]) -> None:
        reserved = set(self.reserved) - {self.time}  # an option may select the time as a feature
        if names := format_names([self.table.names[column] for column in columns if column in reserved]):
            raise InputError(f"{self.table.path}: {names} is the id, label or split, and cannot be a feature")


def list_default_features(table: Table, reserved: Sequence[int]) -> list[int]:
    """Return all columns except `reserved` ones, other id columns and unnamed row indices."""
    excluded = {*reserved, *table.find_columns(ID_NAMES + (CYTOSCAPE_NAMES if "suid" in table.keys else ()))}
    return [index for index in table.list_other_columns(excluded) if not table.is_unnamed(index)]


def encode_columns(
    table: Table, columns: list[int], categorical: list[int], stored: list[Encoder] | None, y: Tensor
) -> tuple[Features, list[Encoder], list[int]]:
    """Apply `stored` encoders, or fit new ones to `columns`. Return features, encoders and used columns."""
    encoders, parsed = fit_encoders(table, columns, categorical) if stored is None else (stored, {})
    used = [table.get_column(encoder["name"], "used in training", allow_index=False) for encoder in encoders]
    if stored is None and y.dim() == 1:
        _warn_about_label_leakage(table, used, y.numpy())
    elif stored is None:
        _warn_about_target_leakage(table, parsed, y.numpy())
    return apply_encoders(table, dict(zip(used, encoders, strict=True)), parsed), encoders, used


def _warn_about_target_leakage(table: Table, numbers: dict[int, np.ndarray], y: np.ndarray) -> None:
    rows = np.flatnonzero(~np.isnan(y).all(1))[:LEAKAGE_SAMPLE_SIZE]
    if len(rows) < MIN_IDENTIFIER_ROWS or not numbers:
        return

    def standardize_columns(x: np.ndarray) -> np.ndarray:
        x = np.ma.masked_invalid(x.astype(np.float64))
        return ((x - x.mean(0)) / (x.std(0) * np.sqrt(x.count(0)))).filled(0)

    x = standardize_columns(np.stack([values[rows] for values in numbers.values()], 1))
    correlations = np.abs(x.T @ standardize_columns(y[rows])).max(1)
    for column in np.array(list(numbers))[correlations > MAX_TARGET_CORRELATION]:
        message = "%s: column %r is a linear function of a label column, so it leaks it (see ignore_columns)"
        log.warning(message, table.path, table.names[column])


def _warn_about_label_leakage(table: Table, columns: list[int], y: np.ndarray) -> None:
    def is_one_to_one(column: int, rows: np.ndarray) -> bool:
        codes = table.get_text(column).take(rows).dictionary_encode().indices.to_numpy().astype(np.int64)
        return len(np.unique(codes * class_count + y[rows])) == codes.max() + 1 == len(np.unique(y[rows]))

    rows, class_count = np.flatnonzero(y >= 0), int(y.max()) + 1
    for column in columns if len(rows) > class_count > 1 else ():
        if is_one_to_one(column, rows[:50]) and is_one_to_one(column, rows):
            message = "%s: column %r has one value for each class, so it leaks the label (see ignore_columns)"
            log.warning(message, table.path, table.names[column])
