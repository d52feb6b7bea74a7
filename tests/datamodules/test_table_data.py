import logging

import numpy as np
import pandas as pd
import pytest
import torch

from qufg_lightning.datamodules import RatioSplit, TableData
from qufg_lightning.errors import InputError
from tests.tables import CLUB, EDGES, NODES, get_edges_by_id, make_table_data, write_file


def test_ids_and_feature_encoding():
    data = make_table_data().data
    assert data.node_ids == ["007", "7", "NA", "d"]
    assert (data.class_names, data.y.tolist()) == (["déjà", "oui"], [1, 0, -1, 1])
    assert get_edges_by_id(data) == {("007", "7"): 0.5, ("7", "NA"): 2, ("NA", "d"): 1.25}
    assert data.feature_names == ["size", "colour=blue", "colour=red"]
    size = np.array([1.5, 2.25, np.nan, 4])
    assert data.x[:, 0].numpy() == pytest.approx(np.nan_to_num((size - np.nanmean(size)) / np.nanstd(size)))
    assert data.x[:, 1:].tolist() == [[0, 1], [1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("labels", "names", "y"),
    [
        (["10", "2", "", "2.0"], ["2", "10"], [1, 0, -1, 0]),
        (["é", "e\u0301", "a", "é"], ["a", "é"], [1, 1, 0, 1]),
        (["True", "False", "true", ""], ["False", "True"], [1, 0, 1, -1]),
    ],
)
def test_label_types(labels, names, y):
    data = make_table_data(
        "0,1\n", "id,class\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))
    ).data
    assert (data.class_names, data.y.tolist()) == (names, y)


def test_loading_summary_log(caplog):
    caplog.set_level(logging.INFO, "qufg_lightning")
    data = make_table_data(
        f"{EDGES}007,7,1\n7,007,1\nd,d,1\n", f"{NODES}e,1,red,oui\n", ignore_columns=["colour"]
    ).data
    assert get_edges_by_id(data)["007", "7"] == 1.5
    for line in (
        "Nodes: 5 in nodes.csv, with ids in column 'id'",
        "Edges: 6 rows of edges.csv, between the columns 'source' and 'target', weighted by 'weight'",
        "Classes: 2 in column 'label': 'déjà' (1), 'oui' (3); 1 nodes are unlabelled",
        "Numeric features from nodes.csv: 'size'; 1 empty cells",
        "Not used from nodes.csv: 'colour'",
        "Direction: directed; 2 of 4 edges have their reverse",
        "Task: classification (inferred; see --data.task); classes: 2",
        "5 directed edges, 1 of them self-loops; 1 nodes have no edge; 1 rows repeat an edge",
    ):
        assert line in caplog.text


def test_reserved_columns_are_not_features(caplog):
    rows = "".join(f"{90 + i},{i},{i % 2},{'ab'[i % 2]},train,{i % 3}\n" for i in range(6))
    nodes = f"id,key,kind,copy,split,zone\n{rows}"
    data = make_table_data(
        "0,1\n", nodes, id_column="key", label_column="kind", categorical_columns=["zone"]
    ).data
    assert data.feature_names == ["copy=a", "copy=b", "zone=0", "zone=1", "zone=2"]
    assert "column 'copy' has one value for each class" in caplog.text


def test_split_column():
    subsets = ["Train", "train", "valid", "test", "", "test"]
    nodes = "id,label,split\n" + "".join(
        f"{9 - i},{'abab '[i % 5]},{name}\n" for i, name in enumerate(subsets)
    )
    assert [mask.nonzero().flatten().tolist() for mask in make_table_data("9,8\n", nodes).masks] == [
        [0, 1],
        [2],
        [3, 5],
    ]


def test_row_order_invariance():
    members = pd.read_csv(CLUB / "members.csv", dtype=str)[["id", "activity"]]
    batches = [
        make_table_data(
            (CLUB / "friendships.csv").read_text(), rows.to_csv(index=False), label_column="activity"
        )
        .test_dataloader()
        .batch
        for rows in (members, members[::-1])
    ]
    assert sorted(119 - batches[1].nodes) == sorted(batches[0].nodes)
    assert batches[0].graph.x.std(0).min() > 0
    torch.testing.assert_close(batches[0].graph.x, batches[1].graph.x.flip(0), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": f"{EDGES}\nd,e,1\n"}, "edges.csv, row 6, column 'target': 'e' is an unknown node"),
        ({"edges": f"{EDGES}d,07,1\n"}, "'07' is an unknown node.* has '007', but ids are compared as text"),
        ({"edges": "from,to\nred,blue\n"}, "All values are in column 'colour'; check id_column"),
        ({"edges": f"{EDGES}d,,1\n"}, "edges.csv, row 5, column 'target': '' is empty"),
        ({"edges": f"{EDGES}d,7,-1\n"}, "row 5, column 'weight': '-1' is negative"),
        ({"edges": f"{EDGES}d,7,1,5\n"}, "edges.csv, row 5 has 4 cells where the table has 3 columns"),
        ({"edges": f'{EDGES}d,"7,1\nd,NA,1\n'}, "edges.csv, row 5: .* quotation mark"),
        ({"edges": "a1,a2,a3\n7,d,NA\n"}, "Set source_column and target_column"),
        ({"edges": ""}, "edges.csv is empty"),
        ({"edges": f"{EDGES}d,,1\n", "nodes": None}, "row 5, column 'target': '' is empty"),
        ({"edges": "source,target\n,\nd,\n", "nodes": None}, "row 3, column 'target': '' is empty"),
        ({"edges": "from,to\na,b\n\ufefffrom,to\nb,c\n", "nodes": None}, "row 3, .* repeats the header"),
        ({"nodes": f"{NODES}id,size,colour,label\n"}, "row 6, column 'id': 'id' repeats the header"),
        ({"edges": "0,1,0,1,0,1\n" * 6, "nodes": None}, "6 rows and 6 columns, like an adjacency matrix"),
        ({"edges": "0 1 2 3 4 5\n1 2 3 4 5 0\n", "nodes": None}, "transposed list of edges"),
        ({"nodes": f"{NODES}7,1,red,oui\n"}, "nodes.csv, row 6, column 'id': '7' is a duplicate id: row 3"),
        ({"nodes": f"{NODES}Total,7.75,,\n"}, "row 6, column 'id': 'Total' is a summary row"),
        ({"nodes": NODES.replace("colour", "size")}, "nodes.csv has 2 columns named 'size'"),
        (
            {"nodes": NODES.replace("colour", "split")},
            "row 2, column 'split': 'red' is not train, val or test",
        ),
        ({"nodes": NODES.replace("label", "kind")}, "no labels to train on. Its columns are 'id', 'size'"),
        ({"label_column": "kind"}, "nodes.csv has no column 'kind'.* 'id', 'size', 'colour', 'label'"),
        ({"label_column": "id"}, "must be different columns"),
        ({"label_column": "label", "feature_columns": ["label"]}, "'label' is the id, label or split"),
        ({"feature_columns": ["id"]}, "'id' is the id, label or split"),
        ({}, "nodes.csv, row 3: class 'déjà' has too few examples to split: 1"),
        ({"features": "nowhere.npy"}, "there is no file nowhere.npy"),
        ({"header": {"node": True}}, "header names the table 'node'; expected 'edges', 'nodes'"),
        ({"separator": "::"}, "separator must be one"),
        ({"encoding": "klingon"}, "no text encoding 'klingon'"),
    ],
)
def test_invalid_input_message(arguments, message):
    module = make_table_data(**arguments)
    with pytest.raises(InputError, match=message):
        _ = module.num_classes, module.masks


def test_missing_label_as_float():
    data = make_table_data("0,1\n", "id,label\n0,-1.0\n1,0.0\n2,1.0\n", missing_values=[-1]).data
    assert data.y.tolist() == [-1, 0, 1]


def get_subset_ids(module):
    return [{module.data.node_ids[node] for node in mask.nonzero().flatten()} for mask in module.masks]


def make_labelled_data(ids, has_split, **options):
    rows = (f"{i},{i % 2}" + f",{'test' if i % 5 == 0 else 'train'}" * has_split + "\n" for i in ids)
    return make_table_data("20,21\n", "id,label" + ",split" * has_split + "\n" + "".join(rows), **options)


@pytest.mark.parametrize("has_split", [False, True])
def test_stored_split_on_newer_tables(has_split):
    trained = make_labelled_data(range(10, 70), has_split)
    before, state = get_subset_ids(trained), trained.state_dict()
    newer = make_labelled_data(range(69, 0, -1), has_split)
    redrawn, common = get_subset_ids(newer), set(map(str, range(10, 70)))
    assert redrawn[0] & common != before[0] & common

    newer.load_state_dict(state)
    for old, resampled, new in zip(before, redrawn, get_subset_ids(newer), strict=True):
        assert new == (old & common) | (resampled - common)


@pytest.mark.parametrize("case", ["split", "repeat", "no stored hashes"])
def test_changed_split_is_redrawn(case):
    state = make_labelled_data(range(10, 70), False).state_dict()
    options = {"split": {"split": RatioSplit(seed=1)}, "repeat": {"repeat": 1}}.get(case, {})
    if not options:
        del state["parts"], state["split_key"]
    newer = make_labelled_data(range(70), False, **options)
    redrawn = get_subset_ids(newer)
    newer.load_state_dict(state)
    assert get_subset_ids(newer) == redrawn


def test_category_limit():
    nodes = "id,street\n" + "".join(f"{i},street {i % 1001}\n" for i in range(2000))
    with pytest.raises(InputError, match=r"'street' has 1,001 distinct values.* the limit is 1,000"):
        make_table_data("0,1\n", nodes).load_graph()


def make_typed_data(**options):
    edges = {
        "author-writes-paper": write_file("writes.csv", "paper,author\n1,ada\n1,1\n2,1\n2,cy\n"),
        "paper-venue": write_file("venues.csv", "paper,venue\n1,here\n2,there\n"),
    }
    nodes = {
        "author": write_file("authors.csv", "name,age,field\nada,30,x\n1,40,y\ncy,50,x\n"),
        "paper": write_file("papers.csv", "id,year\n2,2020\n1,2021\n3,2022\n"),
    }
    return TableData(**{"edges": edges, "nodes": nodes, "label_column": "field"} | options)


def test_typed_graph():
    module = make_typed_data()
    relations = module.data.typed_edges.relations
    assert relations.sizes == {"author": 3, "paper": 3, "venue": 2}
    assert relations.matrices["author", "writes", "paper"].toarray().tolist() == [
        [0, 1, 0],
        [1, 1, 0],
        [1, 0, 0],
    ]
    assert module.meta_path_names == ["author-paper-author", "author-paper-venue-paper-author"]
    assert (module.data.node_ids, module.data.feature_names) == (["ada", "1", "cy"], ["age"])
    assert make_typed_data(ignore_columns=["age"]).data.x.shape == (3, 256)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_column": None}, "set target to the type to classify"),
        ({"target": "editor"}, "target must be one of author, paper, venue"),
        ({"nodes": "authors.csv"}, "edges and nodes must both be mappings"),
        ({"nodes": {"autor": "authors.csv"}}, "no edge table has the node type 'autor'"),
        ({"edges": {"writes": "writes.csv"}}, "as in author-writes-paper"),
    ],
)
def test_invalid_typed_graph(options, message):
    with pytest.raises(InputError, match=message):
        make_typed_data(**options).load_graph()


def test_changed_relations_warning(caplog):
    newer = make_typed_data(edges={"author-reviews-paper": "writes.csv"})
    newer.load_state_dict({"key": "", "tables": make_typed_data().tables.fitted})
    newer.load_graph()
    assert "Training had the relations 'author-writes-paper', 'paper-venue'" in caplog.text
