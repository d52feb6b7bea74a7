"""Each format variant yields the reference graph, or an error that names the cause."""

import io
import re
import unicodedata
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from qufg_lightning.datamodules import TableData
from qufg_lightning.errors import InputError
from qufg_lightning.io.tables.ids import NodeIds
from tests.tables import EDGES, NODES, get_edges_by_id, get_graph_contents, make_table_data, write_file


def make_header_transform(transform):
    return lambda text: re.sub(".*", lambda line: transform(line[0]), text, count=1)


VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "BOM": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "uppercase header": make_header_transform(str.upper),
    "spaces in the header": make_header_transform(lambda line: " " + line.replace(",", " , ")),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "rows of commas": lambda text: text + ("," * text.partition("\n")[0].count(",") + "\n") * 2,
    "title": lambda text: f"Export of 3 May, page 1\n\n{text}",
    "padded title": lambda text: f"Members,,\n{text}",
    "comments": lambda text: f"# made by a program\n# rows: 4\n{text}",
    "separator directive": lambda text: "sep=;\n" + text.replace(",", ";"),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: re.sub(r"(?m)^(?=.)", ",", text),
    "row numbers": lambda text: parse_frame(text).to_csv(),
}


def parse_frame(text):
    table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, na_values=[""])
    return table.astype(dict.fromkeys({"size", "weight"} & set(table), float))


@pytest.mark.parametrize("transform", VARIANTS.values(), ids=VARIANTS)
def test_format_variant(transform):
    assert get_graph_contents(make_table_data(transform(EDGES), transform(NODES)).data) == get_graph_contents(
        make_table_data().data
    )


def test_parquet_and_xlsx_equal_csv():
    with pd.ExcelWriter("both.xlsx") as writer:
        for name, text in (("edges", EDGES), ("nodes", NODES)):
            parse_frame(text).to_parquet(f"{name}.parquet")
            parse_frame(text).to_excel(writer, sheet_name=name.title(), index=False, startrow=2, startcol=1)
    expected = get_graph_contents(make_table_data().data)
    assert get_graph_contents(TableData("edges.parquet", "nodes.parquet").data) == expected
    assert get_graph_contents(TableData("both.xlsx", "both.xlsx").data) == expected
    with pytest.raises(InputError, match="the sheets 'Edges', 'Nodes', and none is named 'people'"):
        TableData("both.xlsx", "both.xlsx", sheet={"nodes": "people"}).load_graph()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_default_encoding(encoding):
    with pytest.raises(InputError, match=r"nodes.csv, row \d: the byte .* is not utf-8. Set encoding"):
        make_table_data(nodes=NODES.encode(encoding)).load_graph()
    data = make_table_data(nodes=NODES.encode(encoding), encoding={"nodes": encoding}).data
    assert get_graph_contents(data) == get_graph_contents(make_table_data().data)


@pytest.mark.parametrize("separator", [",", "\t", " ", "  "])
@pytest.mark.parametrize("ids", [("1", "2", "3"), ("ada", "bo", "cy"), ("n1", "n2", "n3")])
def test_headerless_tables(ids, separator):
    a, b, c = ids
    edges, nodes = f"{a},{b}\n{b},{c}\n", f"{a},1.5,x\n{b},2.5,y\n{c},3.5,x\n"
    data = make_table_data(*(text.replace(",", separator) for text in (edges, nodes)), label_column=-1).data
    assert (data.node_ids, data.y.tolist()) == (list(ids), [0, 1, 0])
    assert set(get_edges_by_id(data)) == {(a, b), (b, c)}


def test_ambiguous_header_without_node_table():
    with pytest.raises(InputError, match="'ada', 'bo' could be the header or a row of data"):
        make_table_data("ada,bo\ncy,di\n", None).load_graph()
    assert len(get_edges_by_id(make_table_data("ada,bo\ncy,di\n", None, header=False).data)) == 2
    assert len(get_edges_by_id(make_table_data("1,2\n3,4\n", None).data)) == 2


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234,5", "2", "-3,25"], {}, [1234.5, 2, -3.25]),
        (["1,234.5", "2", "\u22123e2"], {}, [1234.5, 2, -300]),
        (["1 234", "2", "3"], {}, [1234, 2, 3]),
        (["1,234", "2", "3"], {"decimal": ","}, [1.234, 2, 3]),
        (["1,234", "2", "3"], {"decimal": "."}, [1234, 2, 3]),
        (["2", "?", "4"], {"missing_values": ["?"]}, [2, 3, 4]),
        (["2", "-99", "4"], {"missing_values": [-99]}, [2, 3, 4]),
        (["2", "-99.0", "4"], {"missing_values": [-99]}, [2, 3, 4]),
        (["2,5", "-99,00", "4,5"], {"missing_values": ["-99"]}, [2.5, 3.5, 4.5]),
        (["2", "n/a", "4"], {}, [2, 3, 4]),
    ],
)
def test_number_formats(cells, options, expected):
    module = make_table_data(
        "1;2\n", "id;size\n" + "".join(f"{i};{c}\n" for i, c in enumerate(cells)), **options
    )
    assert module.restore_original_units(module.data.x).flatten().tolist() == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "2", "3"], "row 2, column 'size': '1,234' could have a decimal or"),
        (["1.234", "2", "3"], "row 2, column 'size': '1.234' could have a decimal or"),
        (["1,5", "2,5", "3.5"], "row 4, column 'size': '3.5' is not a finite number"),
        (
            ["1", "two", "3"],
            "row 3, column 'size': 'two' is not a finite number, though the column is numeric",
        ),
        (["1", "2", "1e99"], "row 4, column 'size': '1e99' is not a finite number"),
        ([*range(20), *["none given"] * 30], "row 22, column 'size': 'none given' is not a finite"),
        ([f"{i} kg" for i in range(20)], "'0 kg' is a date or has a unit"),
    ],
)
def test_invalid_or_ambiguous_numbers(cells, message):
    with pytest.raises(InputError, match=message):
        make_table_data(
            "1;2\n", "id;size\n" + "".join(f"{i};{c}\n" for i, c in enumerate(cells))
        ).load_graph()


def test_mismatched_decimal_option():
    with pytest.raises(InputError, match=r"row 2, column 'size': '1\.5' .* decimal separator differs"):
        make_table_data("007,7\n", decimal=",").load_graph()


def test_ids_in_different_unicode_forms():
    edges = unicodedata.normalize("NFD", "source,target\nRené,Zoë\n")
    assert set(get_edges_by_id(make_table_data(edges, "id,size\nRené,1\nZoë,2\n").data)) == {("René", "Zoë")}


@pytest.mark.parametrize("name", ["edges.xlsx", "edges.parquet", "edges.xls"])
def test_suffix_mismatch(name):
    with pytest.raises(InputError, match=name):
        TableData(write_file(name, EDGES)).load_graph()


def test_find_indices_with_unknown_ids():
    cells = pa.array(["a", "b", "c"] * 2)
    assert NodeIds(pa.array(["b", "a"])).find_indices(cells).to_pylist() == [1, 0, None] * 2


def write_workbook(*rows, merged=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cells in merged:
        workbook.active.merge_cells(cells)
    workbook.save("nodes.xlsx")
    return "nodes.xlsx"


def make_data_from_node_file(name, edges="source,target\na,b\n", **options):
    return TableData(write_file("edges.csv", edges), name, **options)


def get_raw_values(module):
    return module.restore_original_units(module.data.x)[:, 0].tolist()


def test_merged_cells():
    rows = [["Members"], [], ["id", "label"], ["a", "x"], ["b"], ["c", "y"], ["d"], ["e"]]
    data = make_data_from_node_file(write_workbook(*rows, merged=["A1:B2", "B4:B5", "B6:B7"])).data
    assert data.y.tolist() == [0, 0, 1, 1, -1]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("><f>1+1</f><v>2</v>", [1, 2, 5]), (' t="str"><f>""</f><v></v>', [1, 3, 5]), (None, None)],
)
def test_formula_cells(cell, expected):
    with zipfile.ZipFile(write_workbook(["id", "size"], ["a", 1], ["b", "=1+1"], ["c", 5])) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    if cell is None:
        with pytest.raises(InputError, match="cell B3: the formula has never been calculated"):
            make_data_from_node_file("nodes.xlsx").load_graph()
        return
    with zipfile.ZipFile("nodes.xlsx", "w") as archive:
        for name, xml in members.items():
            archive.writestr(name, re.sub('<c r="B3".*?</c>', f'<c r="B3"{cell}</c>', xml))
    assert get_raw_values(make_data_from_node_file("nodes.xlsx")) == pytest.approx(expected)


def test_ambiguous_text_numbers_in_workbook():
    name = write_workbook(["id", "size"], ["a", "1,234"], ["b", 2.5])
    with pytest.raises(InputError, match="row 2, column 'size': '1,234' could have a decimal or"):
        make_data_from_node_file(name).load_graph()
    assert get_raw_values(make_data_from_node_file(name, decimal=",")) == pytest.approx([1.234, 2.5])
    name = write_workbook(["id", "size", "code"], ["a", 1.234, "1,5"], ["b", 2.345, "2,5"])
    assert get_raw_values(make_data_from_node_file(name, ignore_columns=["code"])) == pytest.approx(
        [1.234, 2.345]
    )


def test_parquet_range_index_and_decimals():
    first_id = 123_456_789_012
    nodes = pd.DataFrame({"size": [Decimal("1.234"), Decimal("2.500")]})
    nodes.set_index(pd.RangeIndex(first_id, first_id + 2, name="member")).to_parquet("nodes.parquet")
    pd.DataFrame({"source": [float(first_id)], "target": [first_id + 1]}).to_parquet("edges.parquet")
    module = TableData("edges.parquet", "nodes.parquet", decimal=",")
    assert get_edges_by_id(module.data) == {(str(first_id), str(first_id + 1)): 1}
    assert get_raw_values(module) == pytest.approx([1.234, 2.5])


@pytest.mark.parametrize("edges", [",0,1\n0,5,6\n1,6,7\n", "% sym\n% 2 3 3\n5 6\n6 7\n"])
def test_pandas_and_konect_edge_lists(edges):
    assert set(get_edges_by_id(make_table_data(edges, None).data)) == {("5", "6"), ("6", "7")}


def test_unnamed_index_with_numbered_columns():
    nodes = ",0,1\n5,1.5,1\n6,2.5,0\n"
    with pytest.raises(InputError, match="Set id_column to -3"):
        make_table_data("5,6\n", nodes).load_graph()
    assert make_table_data("5,6\n", nodes, id_column=-3).data.node_ids == ["5", "6"]


@pytest.mark.parametrize(
    ("column", "cells", "warning"),
    [
        ("size", ["1.234", "980", "2.100"], "'1.234' could have a decimal or"),
        ("size", ["1.234", "980.000", "2.100"], None),
        ("size", [f"{i % 12} minutes" for i in range(30)], "'0 minutes' may be a date or have a unit"),
        ("size", [f"May {i % 12}, 2024" for i in range(30)], "may be a date"),
        ("size", [f"Room {i % 12}" for i in range(30)], None),
        ("index", range(30), "column 'index' is a row index"),
        ("note", ["a", "b", '"5 inches', 'c"'], "row 4: a quoted cell contains line breaks and tabs"),
        ("label", ["a", "unknown"], "'unknown' is read as a class"),
        ("label", ["-1", "0", "1"], "'-1' is read as a class"),
        ("label", ["-1", "1"], None),
        ("label", ["a", "a", "a\u200b"], "may be a typo: it differs from 'a'"),
        ("label", ["1", "1", "1.00"], "'1.00' may be a typo: it differs from '1'"),
    ],
)
def test_ambiguous_column_warning(column, cells, warning, caplog):
    make_table_data(
        "0,1\n", f"id\t{column}\n" + "".join(f"{i}\t{c}\n" for i, c in enumerate(cells))
    ).load_graph()
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [warning in text for text in warnings] == [True] if warning else not warnings
