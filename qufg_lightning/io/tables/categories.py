"""Categorical columns: labels, categorical features and the split."""

import logging
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qufg_lightning.errors import InputError, require
from qufg_lightning.io.tables.table import Table, format_names

log = logging.getLogger(__name__)

MAX_CATEGORIES = 1000
LABEL_NAMES = ("label", "class", "target")
# Null markers of R, pandas, SQL dumps, SAS and Stata, and spreadsheet errors such as #REF!.
NULL_PATTERN = re.compile(r"na|#?n/a|<na>|nan|\(?null\)?|\\n|[.?]|#[a-z/0]+[!?]", re.IGNORECASE)
# Ambiguous values, which can be class names or null markers.
AMBIGUOUS_NULL_PATTERN = re.compile(rf"none|-+|unknown|missing|{NULL_PATTERN.pattern}", re.IGNORECASE)
SUBSETS = {"train": 0, "training": 0, "test": 2, "testing": 2}
SUBSETS |= dict.fromkeys(("val", "valid", "validation", "dev"), 1)


class CategoricalColumn:
    """A dictionary-encoded column.

    Attributes:
        values: The distinct strings.
        codes: Each row's index in `values`, or -1 for a missing value.
    """

    def __init__(self, table: Table, column: int) -> None:
        self.table, self.column = table, column
        encoded = table.get_values(column).dictionary_encode()
        self.values: list[str] = encoded.dictionary.to_pylist()
        self.codes: np.ndarray = encoded.indices.fill_null(-1).to_numpy()

    def fit_categories(self, hint: str) -> list[str]:
        """Return the sorted categories. `hint` ends the error message for too many of them."""
        require(
            len(self.values) <= MAX_CATEGORIES,
            f"{self.table.path}: column {self.table.names[self.column]!r} has {len(self.values):,} distinct "
            f"values, such as {format_names(self.values[:3])}, and the limit is {MAX_CATEGORIES:,}. {hint}",
        )
        categories: dict[str, str] = {}
        for value in sorted(self.values, key=lambda text: (not unicodedata.is_normalized("NFC", text), text)):
            if (category := categories.setdefault(normalize_category(value), value)) != value:
                log.info("%s is merged with %r", self.describe_value(value), category)
        similar: dict[str, str] = {}
        for value in categories.values():
            if (other := similar.setdefault(get_similarity_key(value), value)) != value:
                rare_value, frequent_value = sorted(
                    (value, other), key=lambda text: self._get_mask(text).sum()
                )
                log.warning(
                    "%s may be a typo: it differs from %r", self.describe_value(rare_value), frequent_value
                )
        return sorted(categories.values(), key=get_natural_sort_key)

    def encode_rows(self, categories: Sequence[str]) -> np.ndarray:
        """Return each row's index in `categories`, or -1 for a missing or unknown value."""
        lookup = {normalize_category(name): index for index, name in enumerate(categories)}
        keys = map(normalize_category, self.values)
        indices = np.array([*(lookup.get(key, -1) for key in keys), -1])[self.codes]
        if len(unknown := np.flatnonzero((indices < 0) & (self.codes >= 0))):
            location = self.table.describe_cell(unknown[0], self.column)
            log.warning("%s did not occur in training; %d such cells are ignored", location, len(unknown))
        return indices

    def describe_value(self, value: str) -> str:
        """Describe the first cell that has `value`."""
        return self.table.describe_cell(int(self._get_mask(value).argmax()), self.column)

    def _get_mask(self, value: str) -> np.ndarray:
        return self.codes == self.values.index(value)


def normalize_category(value: str) -> str:
    """Map equivalent representations, such as 1 and 1.0 or true and TRUE, to one key.

    >>> [normalize_category(value) for value in ("1.0", "01", "TRUE", "Yes")]
    ['1', '01', 'true', 'Yes']
    """
    if value.lower() in ("true", "false"):
        return value.lower()
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", value))


def read_labels(table: Table, column: int, stored_names: list[str] | None) -> tuple[Tensor, list[str]]:
    """Return the class indices (-1 for unlabelled rows) and the class names (`stored_names` if given)."""
    labels = CategoricalColumn(table, column)
    names = stored_names or labels.fit_categories("Check label_column and task: labels must be classes.")
    new_names = [] if stored_names else names
    reject_null_markers(labels, new_names)
    for name in new_names:
        # With zero-based classes, PyG and scikit-learn use -1 for unlabelled examples.
        is_sentinel = normalize_category(name) == "-1" and "0" in map(normalize_category, names)
        if is_sentinel or AMBIGUOUS_NULL_PATTERN.fullmatch(name):
            log.warning("%s is read as a class (see missing_values)", labels.describe_value(name))
    return torch.from_numpy(labels.encode_rows(names)), names


def reject_null_markers(labels: CategoricalColumn, names: Sequence[str]) -> None:
    """Raise `InputError` if one of the label `names` is a null marker and `missing_values` is not set."""
    if labels.table.format.missing_values is None and (nulls := list(filter(NULL_PATTERN.fullmatch, names))):
        markers = ", ".join(f"'{name}'" for name in nulls)  # unescaped, as YAML needs them
        hint = f"Set missing_values to [{markers}] for unlabelled nodes, or to [] to use them as classes."
        raise InputError(f"{labels.describe_value(nulls[0])} is a null marker. {hint}")


def read_split(table: Table, column: int, strict: bool) -> Tensor:
    """Return 0, 1 and 2 for training, validation and test nodes, and -1 for the others."""
    split = CategoricalColumn(table, column)
    subsets = np.array([*(SUBSETS.get(value.lower(), -1) for value in split.values), -1])[split.codes]
    if strict:
        message = "is not train, val or test. If this column is not the split, add it to ignore_columns."
        table.raise_for_invalid_cells((subsets < 0) & (split.codes >= 0), column, message)
        require((subsets >= 0).any(), f"{table.path}: the split column {table.names[column]!r} is empty")
    return torch.from_numpy(subsets)


def get_similarity_key(value: str) -> str:
    """Remove case, extra whitespace, format characters, trailing periods and zero decimals."""
    text = unicodedata.normalize("NFKC", value).casefold()
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return re.sub(r"^(-?\d+)[.,]00$", r"\1", normalize_category(" ".join(text.rstrip(".").split())))


def get_natural_sort_key(value: str) -> tuple[bool, float, str]:
    key = normalize_category(value)
    return (False, float(key), key) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", key) else (True, 0.0, key)
