"""Atomic table output in CSV, TSV, Parquet and xlsx, protected against formula injection."""

import io
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qufg_lightning.errors import require, validate_choice
from qufg_lightning.utils.files import write_atomically

log = logging.getLogger(__name__)

AppendRows = Callable[[pa.Table], None]

FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
FORMULA_PATTERN = r"^\s*[=+\-@]"
# A sign before a number or a single word, such as -0.5 or @ada, cannot call a function.
SAFE_PATTERN = r"^[+\-@]([\pL\pN_.]*|[\d.]+[eE][+\-]\d+)$"


def write_table(path: Path, table: pd.DataFrame | pa.Table) -> None:
    """Write `table` with `open_table_writer`. A data frame's index is not written."""
    if isinstance(table, pd.DataFrame):
        dtypes = {name: "string" for name, dtype in table.dtypes.items() if dtype == "object"}
        table = pa.Table.from_pandas(table.astype(dtypes), preserve_index=False)
    with open_table_writer(path) as append_rows:
        append_rows(table)


@contextmanager
def open_table_writer(path: Path) -> Iterator[AppendRows]:
    """Yield a function that appends rows. On exit, `path` is replaced atomically; its suffix sets the format.

    Parquet and xlsx preserve strings. In CSV and TSV, an apostrophe precedes a string that a spreadsheet
    would evaluate as a formula.
    """
    suffix = validate_output_format(path)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if suffix in (".csv", ".tsv"):
            writer = _open_delimited(file, "," if suffix == ".csv" else "\t")
        else:
            writer = _open_parquet(file) if suffix == ".parquet" else _open_workbook(file)
        with writer as append_rows:
            yield append_rows


def validate_output_format(path: Path) -> str:
    """Return the lowercase suffix of `path`, which must be one of `FORMATS`."""
    validate_choice(f"the suffix of {path}", path.suffix.lower(), FORMATS)
    return path.suffix.lower()


def prepare_output(path: Path, inputs: Iterable[str | Path]) -> None:
    """Create the parent directory of `path`. Reject a `path` that is the same file as one of `inputs`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    require(not path.is_dir(), f"the output {path} is a directory")
    for source in map(Path, inputs):
        is_same_file = path.exists() and source.exists() and path.samefile(source)
        require(not is_same_file, f"the output {path} would overwrite the input {source}")


@contextmanager
def _open_delimited(file: BinaryIO, separator: str) -> Iterator[AppendRows]:
    escaped: list[str] = []

    def escape_formulas(cells: Any) -> Any:
        if cells.type not in (pa.string(), pa.large_string()):
            return cells
        is_safe = pc.match_substring_regex(cells, SAFE_PATTERN)
        is_formula = pc.and_not(pc.match_substring_regex(cells, FORMULA_PATTERN), is_safe)
        escaped.extend(cells.filter(is_formula)[:1].to_pylist())
        return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)

    def append_rows(table: pa.Table) -> None:
        names = escape_formulas(pa.array(table.column_names)).to_pylist()
        options = pyarrow.csv.WriteOptions(include_header=file.tell() == 0, delimiter=separator)
        pyarrow.csv.write_csv(pa.table(list(map(escape_formulas, table.columns)), names), file, options)

    yield append_rows
    if escaped:
        log.warning("Formulas such as %r are written after an apostrophe in CSV and TSV", escaped[0])


@contextmanager
def _open_parquet(file: BinaryIO) -> Iterator[AppendRows]:
    from pyarrow.parquet import ParquetWriter

    writer = None

    def append_rows(table: pa.Table) -> None:
        nonlocal writer
        writer = writer or stack.enter_context(ParquetWriter(file, table.schema, use_dictionary=False))
        writer.write_table(table)

    with ExitStack() as stack:
        yield append_rows


@contextmanager
def _open_workbook(file: BinaryIO) -> Iterator[AppendRows]:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    tables: list[pa.Table] = []

    def append_rows(table: pa.Table) -> None:
        tables.append(table)
        is_valid = sum(map(len, tables)) < MAX_SHEET_ROWS and table.num_columns <= MAX_SHEET_COLUMNS
        require(is_valid, f"xlsx is limited to {MAX_SHEET_ROWS:,} x {MAX_SHEET_COLUMNS:,} cells; use .csv")

    def create_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        is_valid = len(value) <= MAX_CELL_LENGTH and not ILLEGAL_CHARACTERS_RE.search(value)
        require(is_valid, f"a worksheet cannot store the text {value[:60]!r}; use .csv or .parquet")
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # openpyxl would infer a formula for "=..." and an error for "#N/A"
        return cell

    yield append_rows
    workbook, table, buffer = Workbook(write_only=True), pa.concat_tables(tables), io.BytesIO()
    sheet = workbook.create_sheet()
    try:
        sheet.append(list(map(create_cell, table.column_names)))
        for batch in table.to_batches(1024):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                sheet.append(list(map(create_cell, row)))
    finally:
        # Saving closes openpyxl's temporary file. It targets memory because, after a write error, openpyxl
        # leaves its ZIP archive open, and the archive's finaliser prints a traceback.
        workbook.save(buffer)
    file.write(buffer.getbuffer())
