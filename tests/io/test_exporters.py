"""Files as graph tools, databases and data frame libraries export them."""

import bz2
import gzip

import pandas as pd
import pyarrow as pa
import pytest

from qufg_lightning.datamodules import TableData
from qufg_lightning.errors import InputError
from tests.tables import EDGES, NODES, get_edges_by_id, get_graph_contents, make_table_data, write_file

COMPRESSORS = {
    "gz": gzip.compress,
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}
EXPORTS = {
    "gephi": (
        "Source,Target,Type,Id,Label,timeset,Weight\na,b (x),Undirected,0,,,2\nb (x),c,Undirected,1,,,3\n",
        "Id,timeset,age,kind\na,,1,u\nb (x),,2,v\nc,,3,u\n",
    ),
    "cytoscape": (
        "SUID,interaction,name,selected,shared interaction,shared name,weight\n"
        "71,pp,a (pp) b (x),false,pp,a (pp) b (x),2\n72,pp,b (x) (pp) c,false,pp,b (x) (pp) c,3\n",
        "SUID,age,kind,name,selected,shared name\n61,1,u,a,false,a\n"
        "62,2,v,b (x),true,b (x)\n63,3,u,c,false,c\n",
    ),
    "neo4j": (
        ":START_ID(Person),weight:float,:END_ID(Person),:TYPE\na,2,b (x),KNOWS\nb (x),3,c,KNOWS\n",
        "age:int,personId:ID(Person),kind:string\n1,a,u\n2,b (x),v\n3,c,u\n",
    ),
    "apoc": (
        "_type,_start,_end,weight\nK,a,b (x),2\nK,b (x),c,3\n",
        "_id,age,kind\na,1,u\nb (x),2,v\nc,3,u\n",
    ),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_table(suffix):
    content = COMPRESSORS[suffix](EDGES.encode())
    expected = get_graph_contents(make_table_data().data)
    assert (
        get_graph_contents(TableData(write_file(f"edges.csv.{suffix}", content), "nodes.csv").data)
        == expected
    )
    with pytest.raises(InputError, match=f"edges.csv.{suffix} cannot be read"):
        TableData(write_file(f"edges.csv.{suffix}", content[:-12]), "nodes.csv").load_graph()


def test_compressed_json_features():
    data = make_table_data(
        features=write_file("features.json.gz", gzip.compress(b'{"7": [5], "d": [2]}'))
    ).data
    assert data.x.tolist() == [[0, 0], [0, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize("exporter", EXPORTS)
def test_exporter_headers(exporter):
    data = make_table_data(*EXPORTS[exporter], label_column="kind").data
    assert get_edges_by_id(data) == {("a", "b (x)"): 2, ("b (x)", "c"): 3}
    assert data.y.tolist() == [0, 1, 0]
    assert [name.partition(":")[0] for name in data.feature_names] == ["age"]


@pytest.mark.parametrize(
    ("edges", "nodes", "expected"),
    [
        ("12.0,13.0\n", "id,size\n12,1\n13,5\n", {("12", "13")}),
        ("12,13\n", "id,size\n12.0,1\n13.0,5\n", {("12.0", "13.0")}),
        ("12,13.0\n13,14.0\n", None, {("12", "13"), ("13", "14.0")}),
        ("1.0,1\n1,2.0\n", "id,size\n1,1\n1.0,5\n2,7\n", {("1", "1.0"), ("1", "2")}),
    ],
)
def test_integer_ids_saved_as_floats(edges, nodes, expected):
    assert set(get_edges_by_id(make_table_data(edges, nodes).data)) == expected


def test_iso_dates_are_numeric():
    dates = ["1970-01-02", "1970-01-03T12:00:00", "1970-01-05 02:00+02:00", "", "NA"]
    nodes = "id,joined\n" + "".join(f"{i},{date}\n" for i, date in enumerate(dates))
    module = make_table_data("0,1\n", nodes)
    assert module.restore_original_units(module.data.x)[:, 0].tolist() == pytest.approx([1, 2.5, 4, 2.5, 2.5])

    pd.DataFrame({"id": [0, 1], "joined": pd.to_datetime(["1970-01-05", None])}).to_parquet("nodes.parquet")
    newer = TableData("edges.csv", "nodes.parquet")
    newer.load_state_dict({"key": "", "tables": module.tables.fitted})
    assert newer.data.x.tolist() == module.data.x[2:4].tolist()
    with pytest.raises(InputError, match="row 2, column 'joined': '1970-02-30' is not an ISO 8601 date"):
        make_table_data("0,1\n", nodes.replace("01-02", "02-30")).load_graph()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("%%MatrixMarket matrix coordinate integer symmetric\n6 6 2\n2 1 5\n", "MatrixMarket"),
        ('<?xml version="1.0"?>\n<graphml>\n</graphml>\n', "GraphML"),
        ('Creator "igraph"\nVersion 1\ngraph\n[\n  node [ id 0 ]\n]\n', "GML"),
        ("*Vertices 2\n*Edges\n1 2\n", "Pajek"),
    ],
)
def test_graph_format_is_rejected_by_name(content, name):
    with pytest.raises(InputError, match=f"the {name}.* format is not supported"):
        make_table_data(content, None).load_graph()


@pytest.mark.parametrize("marker", ["\\N", ".", "NA", "NULL", "nan", "#REF!"])
def test_null_marker_in_labels(marker):
    nodes = f"id,label\n0,EU\n1,{marker}\n"
    with pytest.raises(InputError, match=r"row 3, column 'label': .* missing_values"):
        make_table_data("0,1\n", nodes).load_graph()
    assert make_table_data("0,1\n", nodes, missing_values=[marker]).data.y.tolist() == [0, -1]
    assert set(make_table_data("0,1\n", nodes, missing_values=[]).class_names) == {"EU", marker}


def test_name_column_above_category_limit():
    nodes = "id,size,name\n" + "".join(f"{i},{i % 7},Person {i} x\n" for i in range(1001))
    assert make_table_data("0,1\n", nodes).data.feature_names == ["size"]


@pytest.mark.parametrize("padding", ["", "\n"])
def test_encoding_error_names_table(padding):
    with pytest.raises(InputError, match=r"edges.csv.* --data.encoding '\{edges: "):
        make_table_data(EDGES + padding, NODES.encode("utf-16"), encoding="utf-16").load_graph()
