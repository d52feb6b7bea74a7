"""Parsers for locale-formatted numbers and ISO 8601 dates."""

import logging
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qufg_lightning.errors import require
from qufg_lightning.io.tables.table import Table

log = logging.getLogger(__name__)

# Lowercase strings that mean a missing value in a numeric column.
NULL_MARKERS = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"])
MAX_FLOAT32 = float(np.finfo(np.float32).max)
# The thousands separators, and the pattern of a number, for each decimal separator.
GROUP_PATTERNS = {".": "[, \u00a0\u202f'\u2019]", ",": "[. \u00a0\u202f'\u2019]"}
SIGN = "[-+\u2212]?"
NUMBER_PATTERNS = {
    point: rf"^{SIGN}((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?$"
    for point, group in GROUP_PATTERNS.items()
}
ISO_DATE_PATTERN = r"^\d{4}-\d\d-\d\d([T ]|$)"
SAMPLE_SIZE = 1000


def parse_numbers(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values, with NaN for missing and invalid cells, and the mask of invalid cells."""
    numbers, unparsed_mask = _cast_to_float(table, column)
    values = numbers.to_numpy(zero_copy_only=False)
    overflow_mask = np.abs(values) > MAX_FLOAT32
    values = np.where(overflow_mask | np.isin(values, table.format.missing_numbers), np.nan, values)
    return values, overflow_mask | unparsed_mask


def parse_required_numbers(table: Table, column: int) -> np.ndarray:
    """Parse a column that must have a finite number in each cell."""
    values, _ = parse_numbers(table, column)
    table.raise_for_invalid_cells(np.isnan(values), column, "is not a finite number.")
    return values


def is_date_column(table: Table, column: int) -> bool:
    """Return whether most of the column's first distinct values are ISO 8601 dates."""
    values = table.get_values(column).drop_null()[:SAMPLE_SIZE].unique()
    return 2 * count_matches(values, ISO_DATE_PATTERN) > len(values)


def parse_dates(table: Table, column: int) -> np.ndarray:
    """Parse ISO 8601 dates as days since 1970-01-01 UTC, with NaN for missing values."""
    cells = table.get_values(column)
    texts = pc.if_else(pc.match_substring_regex(cells, ISO_DATE_PATTERN), cells, None).to_pandas()
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.tz_localize(None).to_numpy()
    is_present = np.asarray(cells.is_valid()) & ~_is_null_marker(cells)
    table.raise_for_invalid_cells(np.isnat(dates) & is_present, column, "is not an ISO 8601 date.")
    return (dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def count_matches(cells: Any, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count


def _is_null_marker(cells: Any) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), NULL_MARKERS))


def _cast_to_float(table: Table, column: int) -> tuple[Any, Any]:
    """Return the column as an Arrow float array, and a mask of the cells that could not be parsed."""
    dtype = table.columns[column].type
    is_numeric = pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype)
    if is_numeric and not table.format.missing_values:
        return table.columns[column].cast(pa.float64(), safe=False), False
    cells = table.get_values(column)
    decimal = "." if is_numeric else table.format.decimal or _infer_decimal_separator(table, column, cells)
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            cells[:SAMPLE_SIZE].cast(pa.float64())  # fails early on a text column
            return cells.cast(pa.float64()), False

    encoded = cells.dictionary_encode()
    is_number = pc.match_substring_regex(encoded.dictionary, NUMBER_PATTERNS[decimal])
    texts = pc.replace_substring_regex(
        pc.if_else(is_number, encoded.dictionary, None), GROUP_PATTERNS[decimal], ""
    )
    texts = pc.replace_substring(pc.replace_substring(texts, ",", "."), "\u2212", "-")
    numbers, null_mask = texts.cast(pa.float64()).take(encoded.indices), _is_null_marker(cells)
    unparsed_mask = np.asarray(pc.and_(cells.is_valid(), numbers.is_null())) & ~null_mask
    if null_mask.any() and not unparsed_mask.any():
        log.warning("%s is read as a missing value", table.describe_cell(int(null_mask.argmax()), column))
    return numbers, unparsed_mask


def _infer_decimal_separator(table: Table, column: int, cells: Any) -> str:
    """Infer it from this column, or else from the others. 1.234 and 1,234 are ambiguous."""
    # The reader formats a worksheet's numeric cells with a point, which is no evidence about its text cells.
    candidates = cells.filter(pc.match_substring_regex(cells, "," if table.is_worksheet else "[,.]"))
    if decimal := _find_majority_separator(candidates[:SAMPLE_SIZE]) or _find_majority_separator(candidates):
        return "." if table.is_worksheet else decimal
    ambiguous = candidates.filter(pc.match_substring_regex(candidates, NUMBER_PATTERNS["."]))
    if not len(ambiguous):
        return "."
    samples = [other[:SAMPLE_SIZE] for other in table.columns if other.type == pa.string()]
    if samples and not table.is_worksheet:
        decimal = _find_majority_separator(pc.utf8_trim_whitespace(pa.concat_arrays(samples)))
    if decimal:
        return decimal
    location = table.describe_cell(cells.index(ambiguous[0]).as_py(), column)
    message = f"{location} could have a decimal or a thousands separator. Set decimal to '.' or ','."
    require(table.format.separator != ";" and not count_matches(ambiguous, ","), message)
    # A column with three decimal places would have 980.000, so a bare 980 suggests thousands separators.
    if count_matches(cells, r"^\d{3}$"):
        log.warning("%s Assuming a decimal point.", message)
    return "."


def _find_majority_separator(cells: Any) -> str | None:
    """Return the decimal separator that most unambiguous cells use, or None if there are none."""
    point, comma = (pc.match_substring_regex(cells, NUMBER_PATTERNS[decimal]) for decimal in ".,")
    point_count, comma_count = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    return None if not point_count + comma_count else "," if comma_count > point_count else "."
