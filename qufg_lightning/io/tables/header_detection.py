"""Detection of title rows, the header and the first data row of a table."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from qufg_lightning.errors import require
from qufg_lightning.io.tables.table import format_names, normalize_name

log = logging.getLogger(__name__)

Row = list[str]

# The number of leading rows and columns that detection inspects.
SAMPLE_ROWS, SAMPLE_COLUMNS = 60, 32


@dataclass(frozen=True)
class HeaderHints:
    """Evidence that distinguishes a header from a data row.

    Args:
        default_keys: Sets of normalised names. A row that contains a whole set is a header.
        select_ids: Returns those of its cells that are node ids; None if no node table has been read.
        is_strict: Reject a header without a known name, because no later check could detect the error.
        explicit_keys: The normalised names of the columns that options select.
    """

    default_keys: Sequence[Collection[str]] = ()
    select_ids: Callable[[list[str]], set[str]] | None = None
    is_strict: bool = False
    explicit_keys: Collection[str] = ()


def detect_header(path: Path, rows: list[Row], hints: HeaderHints, header: bool | None) -> tuple[int, bool]:
    """Return the index in `rows` at which the table starts, and whether that row is a header."""
    sample = _RowSample(rows, hints)
    require(sample.nonempty, f"{path} is empty")
    start, is_header = sample.find_start(header)
    preview = format_names([cell for cell in rows[start] if cell], 6)
    if header is None and is_header:
        message = f"{path}: {preview} could be the header or a row of data. Set header to true or false."
        is_edge = sample.cell_counts[start] > 1 and sample.ids.issuperset(rows[start][:2])
        require(sample.has_explicit_name(start) or not is_edge, message)
        if not sample.has_known_name(start):
            require(not hints.is_strict, message)
            log.info("%s: using %s as the header", path, preview)
    elif header is None:
        log.info("%s: no header detected; reading %s as data", path, preview)

    if titles := [next(filter(None, rows[index])) for index in sample.nonempty if index < start]:
        require(
            is_header or hints.select_ids or all(cell.startswith(("#", "%")) for cell in titles),
            f"{path} has no header, and {format_names(titles, 3)} could be a title or data. "
            "Set skip_rows to the number of title rows, or header to false.",
        )
        log.info("%s: skipped title rows: %s", path, format_names(titles, 3))
    return start, is_header


class _RowSample:
    """The leading rows of a file. The predicates take a row index."""

    def __init__(self, rows: list[Row], hints: HeaderHints) -> None:
        self.rows, self.hints = rows, hints
        self.nonempty = [index for index, row in enumerate(rows) if any(row)]
        self.cell_counts = [sum(map(bool, row)) for row in rows]
        self.keys = [set(map(normalize_name, set(row))) for row in rows]
        self.patterns = [list(map(_mask_numbers, row[:SAMPLE_COLUMNS])) for row in rows]
        cells = [cell for row in rows for cell in row[:SAMPLE_COLUMNS] if cell]
        self.ids = hints.select_ids(cells) if hints.select_ids else set()

    def find_start(self, header: bool | None) -> tuple[int, bool]:
        if header is False:
            return next(filterfalse(self.is_comment, self.nonempty), self.nonempty[0]), False
        data_start = next(filter(self.is_data, self.nonempty), len(self.rows))
        for predicate in (self.has_explicit_name, self.has_known_name):
            index = next(filter(predicate, self.nonempty), -1)
            # Metadata such as "Rows: 100" resembles data, but an empty row separates it from the header.
            if index >= 0 and (index <= data_start or not (any(self.rows[index - 1]) or self.is_data(index))):
                return index, True
        candidates = [index for index in self.nonempty if index < data_start and self.is_full(index)]
        reference_row = min(data_start, self.nonempty[-1])
        if not candidates:
            return reference_row, bool(header)
        start = candidates.pop()
        while start - 1 in candidates and not self.is_comment(start - 1):
            start -= 1
        if self.is_comment(start) and self.cell_counts[start] != self.cell_counts[reference_row]:
            return data_start, bool(header)
        return start, True

    def is_full(self, index: int) -> bool:
        """Return whether the row has more than half as many nonempty cells as the widest row."""
        return self.cell_counts[index] * 2 + (not self.rows[index][0]) > max(self.cell_counts)

    def is_comment(self, index: int) -> bool:
        return self.rows[index][0] not in self.ids and bool(re.match(r"[#%](\W|$)", self.rows[index][0]))

    def has_explicit_name(self, index: int) -> bool:
        return self.is_full(index) and not self.keys[index].isdisjoint(self.hints.explicit_keys)

    def has_known_name(self, index: int) -> bool:
        is_default = self.is_full(index) and any(map(self.keys[index].issuperset, self.hints.default_keys))
        return self.has_explicit_name(index) or is_default or self.is_range_header(index)

    def is_range_header(self, index: int) -> bool:
        """Return whether the row is pandas' header for unnamed columns: an empty cell, then 0, 1, ..."""
        has_row_labels = all(self.rows[other][0] for other in self.nonempty if other > index)
        return has_row_labels and self.rows[index] == ["", *map(str, range(len(self.rows[index]) - 1))]

    def is_data(self, index: int) -> bool:
        """Return whether the row has a node id, or a cell with the pattern of a later cell in its column."""
        if self.is_comment(index):
            return False
        if not self.ids.isdisjoint(self.rows[index][:SAMPLE_COLUMNS]):
            return True
        return self.cell_counts[index] >= min(2, max(self.cell_counts)) and any(
            pattern and pattern == other
            for later_row in self.patterns[index + 1 :]
            for pattern, other in zip(self.patterns[index], later_row, strict=False)
        )


def _mask_numbers(cell: str) -> str:
    """Replace each number in the cell with 0."""
    return re.sub(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?", "0", cell[:100])
