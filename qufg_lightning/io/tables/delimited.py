"""Delimited text files: CSV, TSV and whitespace-separated, optionally compressed."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qufg_lightning.errors import InputError, require
from qufg_lightning.io.tables.header_detection import SAMPLE_ROWS, Row
from qufg_lightning.io.tables.table import TableFormat

# In order of precedence. The comma is last because it may be a decimal separator.
SEPARATORS = "\t;|,"
LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# Graph formats that would parse as delimited text, with a pattern for the start of the file.
GRAPH_FORMAT_PATTERNS = {
    "MatrixMarket": r"%%MatrixMarket",
    "GraphML, GEXF or other XML": r"<(\?xml|graphml|gexf)\b",
    "GML": r"((#|Creator|Version).*\s+){0,9}graph\s*\[",
    "Pajek": r"\*(vertices|network)\s",
}


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix that precedes any compression suffix: `.csv` for `edges.csv.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def read_text(path: Path, encoding: str, table_name: str) -> str:
    """Decompress and decode a text file. `table_name` appears in error messages."""
    hint = f"Set encoding for the table {table_name!r}, as in --data.encoding '{{{table_name}: cp1252}}'."
    try:
        with pa.input_stream(path, COMPRESSIONS.get(path.suffix.lower())) as stream:
            content = stream.read()
        text = content.decode(encoding)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}. {hint}") from None
    except UnicodeDecodeError as error:
        row, byte = error.object.count(b"\n", 0, error.start) + 1, error.object[error.start]
        raise InputError(f"{path}, row {row}: the byte {byte:#04x} is not {encoding}. {hint}") from None
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, row {row}: found a NUL character; the file may be utf-16. {hint}")
    require("\n" in text or b"\n" not in content, f"{path} has no line breaks as {encoding} text. {hint}")
    return text.removeprefix("\ufeff")


class DelimitedFile:
    """The rows of a text file. `format` has the inferred separator and the number of skipped rows."""

    def __init__(self, path: Path, format: TableFormat, table_name: str) -> None:
        self.path, self.text = path, read_text(path, format.encoding, table_name)
        for name, pattern in GRAPH_FORMAT_PATTERNS.items():
            is_match = re.match(pattern, self.text[:1000].lstrip(), re.IGNORECASE)
            require(not is_match, f"{path}: the {name} format is not supported. Export the graph as CSV.")
        directive = re.match(r"sep=(.)\s", self.text)  # Excel's separator directive
        self.format = replace(format, skip_rows=max(format.skip_rows, bool(directive)))
        self.separator = format.separator or (directive[1] if directive else self._infer_separator())
        self.format = replace(self.format, separator=self.separator)

    def iterate_rows(self, strict: bool = True) -> Iterator[Row]:
        row_number = self.format.skip_rows + 1
        try:
            for row in self._create_reader(self.separator, strict):
                yield [cell.strip() for cell in row]
                row_number += 1
        except csv.Error as error:
            raise InputError(f"{self.path}, row {row_number}: {error}. Check the quotation marks.") from None

    def read_sample(self) -> list[Row]:
        return list(islice(self.iterate_rows(strict=False), SAMPLE_ROWS))

    def read_columns(self, start: int, width: int) -> list[Any] | None:
        """Parse the rows from `start` on with Arrow. Return None if a row needs `iterate_rows`."""
        if self.separator == " " and "  " in self.text:
            return None
        reader = self._create_reader(self.separator)
        list(islice(reader, start))
        lines = islice(LINE_PATTERN.finditer(self.text), self.format.skip_rows + reader.line_num)
        prefix = "".join(line[0] for line in lines)
        is_quoted, names = self.text.find('"', len(prefix)) >= 0, list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(self.text.encode())[len(prefix.encode()) :],
                pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=is_quoted, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        # An unclosed quote consumes line breaks, and Arrow ignores a quote that follows a space.
        if is_quoted and any(pc.match_substring_regex(cells, r'[\r\n]|^ +"').true_count for cells in columns):
            return None
        return columns

    def _infer_separator(self) -> str:
        """Return the separator that splits the most rows into the same number of cells."""
        scores = {}
        for separator in SEPARATORS:
            widths = Counter(len(row) for row in self._split_sample(separator) if row and row != [""])
            row_count, width = max(zip(widths.values(), widths, strict=True), default=(0, 0))
            scores[separator] = row_count if width > 1 else 0
        if max(scores.values()):
            return max(scores, key=scores.__getitem__)
        rows = [row for row in self._split_sample(" ") if any(row) and not row[0].startswith(("#", "%"))]
        return " " if rows and all(sum(map(bool, row)) > 1 for row in rows) else ","

    def _split_sample(self, separator: str) -> list[Row]:
        try:
            return [list(map(str.strip, row)) for row in islice(self._create_reader(separator), SAMPLE_ROWS)]
        except csv.Error:
            return []

    def _create_reader(self, separator: str, strict: bool = False) -> Any:
        lines = (line[0] for line in islice(LINE_PATTERN.finditer(self.text), self.format.skip_rows, None))
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
