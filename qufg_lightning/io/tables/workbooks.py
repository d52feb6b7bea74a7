"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qufg_lightning.errors import InputError, require
from qufg_lightning.io.tables.header_detection import SAMPLE_ROWS, Row
from qufg_lightning.io.tables.table import TableFormat, format_names, normalize_name

MAX_UNCOMPRESSED_BYTES = 2**30
# A formula cell without a cached value. A formula that evaluated to an empty string has the type "str".
UNEVALUATED_PATTERN = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'


class Worksheet:
    """The rows of one sheet as strings: `format.sheet`, the sheet named `table_name`, or the only one.

    It uses openpyxl directly, because pandas converts errors such as #DIV/0! to empty cells.
    """

    def __init__(self, path: Path, format: TableFormat, table_name: str) -> None:
        self.path, self.format = path, format
        try:
            rows = _read_sheet(path, None if format.sheet is None else str(format.sheet), table_name)
        except (InputError, OSError):
            raise
        except Exception as error:  # The type depends on which archive member is corrupt.
            raise InputError(f"{path} is damaged or is not an .xlsx workbook: {error}") from None
        self._rows = [list(map(self._format_cell, row)) for row in rows[format.skip_rows :]]

    def iterate_rows(self) -> Iterator[Row]:
        width = max(map(len, self._rows))
        return (row + [""] * (width - len(row)) for row in self._rows)

    def read_sample(self) -> list[Row]:
        return self._rows[:SAMPLE_ROWS]

    def _format_cell(self, value: Any) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", self.format.decimal or ".")
        return "" if value is None else str(value).strip()


def _read_sheet(path: Path, sheet_name: str | None, default_name: str) -> list[list[Any]]:
    from openpyxl import load_workbook  # slow to import

    with zipfile.ZipFile(path) as archive:
        uncompressed_bytes = sum(member.file_size for member in archive.infolist())
    require(
        uncompressed_bytes <= MAX_UNCOMPRESSED_BYTES,
        f"{path} exceeds 1 GiB uncompressed; save it as CSV or Parquet",
    )
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        name = sheet_name or default_name
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs store incorrect dimensions.
        sheets = [sheet for sheet in sheets if any(map(any, sheet.iter_rows(values_only=True)))] or sheets[:1]
        matches = [sheet for sheet in sheets if normalize_name(sheet.title) == normalize_name(name)]
        if not matches and (sheet_name is not None or len(sheets) != 1):
            titles = format_names([sheet.title for sheet in sheets])
            raise InputError(f"{path} has the sheets {titles}, and none is named {name!r}. Set sheet.")
        sheet = (matches or sheets)[0]
        rows = list(map(_strip_trailing_nulls, sheet.iter_rows(values_only=True)))
        # In read-only mode, the public API exposes neither unevaluated formulas nor merged ranges.
        with sheet._get_source() as source:
            xml = source.read()
    if formula := re.search(UNEVALUATED_PATTERN, xml):
        location = f"{path}, cell {formula[1].decode()}"
        raise InputError(f"{location}: the formula has never been calculated. Open and save the workbook.")
    for cell_range in re.findall(rb'<mergeCell ref="(\w+:\w+)"', xml):
        _fill_merged_range(rows, cell_range.decode())
    return rows


def _fill_merged_range(rows: list[list[Any]], cell_range: str) -> None:
    """Copy the value of a merged range to each nonempty row that the range spans."""
    from openpyxl.utils import range_boundaries

    left, top, _, bottom = range_boundaries(cell_range)
    if top <= len(rows) and left <= len(rows[top - 1]):
        for row in filter(None, rows[top:bottom]):
            row += [None] * (left - len(row))
            row[left - 1] = rows[top - 1][left - 1]


def _strip_trailing_nulls(row: tuple[Any, ...]) -> list[Any]:
    return list(row[: max((index + 1 for index, value in enumerate(row) if value is not None), default=0)])
