import csv
import gc
import os
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from qufg_lightning.errors import InputError
from qufg_lightning.io.table_writer import FORMATS, open_table_writer, prepare_output, write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(A1)", " =cmd|x", "\t=A1"]
PLAIN_TEXTS = ["007", "-5", "@ada", "#N/A", 'a "b", c\nd', "déjà"]
TABLE = pd.DataFrame({"=name": FORMULAS + PLAIN_TEXTS, "value": -0.5})


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_formula_escaping_in_csv(name, separator, caplog):
    write_table(Path(name), TABLE)
    with Path(name).open(newline="", encoding="utf-8") as file:
        texts, values = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert list(texts) == [f"'{text}" for text in ["=name", *FORMULAS]] + PLAIN_TEXTS
    assert set(values[1:]) == {"-0.5"}
    assert "after an apostrophe" in caplog.text


def test_xlsx_preserves_strings():
    write_table(Path("out.xlsx"), TABLE)
    texts, values = openpyxl.load_workbook("out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in texts] == [
        (text, "s") for text in ["=name", *FORMULAS, *PLAIN_TEXTS]
    ]
    assert {cell.value for cell in values[1:]} == {-0.5}


def test_batches_share_one_header():
    readers = {
        ".csv": pd.read_csv,
        ".tsv": pd.read_table,
        ".parquet": pd.read_parquet,
        ".xlsx": pd.read_excel,
    }
    for suffix, read_table in readers.items():
        with open_table_writer(Path(f"out{suffix}")) as append_rows:
            append_rows(pa.table({"n": [1, 2]}))
            append_rows(pa.table({"n": [3]}))
        assert read_table(f"out{suffix}").to_dict("list") == {"n": [1, 2, 3]}


@pytest.mark.parametrize("suffix", FORMATS)
def test_interrupted_write_keeps_existing_file(suffix):
    path = Path(f"out{suffix}")
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_table_writer(path) as append_rows:
        append_rows(pa.table({"n": [1]}))
        raise KeyboardInterrupt
    assert (list(Path().iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "message"), [("out.xlsx", "cannot store the text"), ("out.txt", ".csv, .tsv")]
)
def test_invalid_output(name, message):
    with pytest.raises(InputError, match=message):
        write_table(Path(name), pa.table({"text": ["bell\a"]}))
    assert not list(Path().iterdir())


def test_output_aliasing_input():
    Path("in.csv").touch()
    Path("symlink.csv").symlink_to("in.csv")
    os.link("in.csv", "hardlink.csv")
    for name in ("in.csv", "new/../in.csv", "symlink.csv", "hardlink.csv"):
        with pytest.raises(InputError, match=r"would overwrite the input in\.csv"):
            prepare_output(Path(name), ["in.csv"])


@pytest.mark.parametrize("row_count", [1, 100, 5000])
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_xlsx_on_full_disk(row_count):
    resource = pytest.importorskip("resource")
    table, limits = pa.table({"n": range(row_count)}), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*out\.xlsx"):
            write_table(Path("out.xlsx"), table)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path().iterdir())
