import json

import numpy as np
import pytest
import scipy.sparse

from qufg_lightning.errors import InputError
from tests.tables import make_table_data, write_file

MATRIX = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0]], np.float32)
LONG_FORM_ROWS = "d,1,1\nd,0,1\n007,2,1\n7,1,1\n007,0,1\n"
FILES = {
    "lists.json": json.dumps({"d": [1, 0], "7": [1], "007": [0, 2]}),
    "long.csv": f"node_id,feature_id,value\n{LONG_FORM_ROWS}",
    "counts.csv": "node,count,word\nd,1,1\nd,1,0\n007,1,2\n7,1,1\n007,1,0\n7,0,0\n7,0,2\n",
    "numbered.csv": ",0,1,2\nd,1,1,0\nNA,0,0,0\n007,1,0,1\n7,0,1,0\n",
    "pairs.csv": "feature,id\n1,d\n0,d\n2,007\n1,7\n0,007\n",
    "wide.csv": "label,a,b,c,ID\nx,1,1,0,d\ny,0,0,0,NA\nx,1,0,1,007\ny,0,1,0,7\n",
    "indexed.csv": ",a,b,c\nd,1,1,0\nNA,0,0,0\n007,1,0,1\n7,0,1,0\n",
}


@pytest.mark.parametrize("name", [*FILES, "x.npy", "x.npz"])
def test_feature_file_formats(name):
    write_file(name, FILES.get(name, ""))
    np.save("x.npy", MATRIX)
    scipy.sparse.save_npz("x.npz", scipy.sparse.csr_array(MATRIX))
    assert make_table_data(features=name).data.x.tolist() == MATRIX.tolist()


def test_feature_file_with_explicit_columns():
    data = make_table_data(
        features=write_file("f.json", FILES["lists.json"]), feature_columns=["colour"]
    ).data
    assert data.feature_names == ["colour=blue", "colour=red", "0", "1", "2"]
    assert data.x[:, 2:].tolist() == MATRIX.tolist()


def test_stored_feature_names_on_newer_file(caplog):
    state = make_table_data(
        nodes="id,label,split\n007,a,train\n7,a,val\nNA,a,test\nd,,\n",
        features=write_file("f.csv", "id,feature,value\n7,wet,2\nd,dry,3\n"),
    ).state_dict()
    newer = make_table_data(features=write_file("f.csv", "id,feature,value\n7,cold,1\nNA,wet,5\n"))
    newer.load_state_dict(state)
    assert newer.data.x.tolist() == [[0, 0], [0, 0], [0, 5], [0, 0]]
    assert "absent in training: 'cold'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.json", '{"e": [1]}', "f.json: 'e' is an unknown node"),
        ("f.json", '{"d": [1], "d": [2]}', "duplicate id 'd'"),
        ("f.json", '{"d": [0.5]}', r"but 'd' has \[0.5\]"),
        ("f.json", '{"d": [0, 1, 0], "7": [1, 1, 0]}', "dense vectors"),
        ("f.json", '{"d": [0, 3, 0], "7": [2, 0, 0]}', "dense vectors"),
        ("f.csv", "a,b\n7,0\n7,1\n7,1\n7,0\n", "no column with each node's id"),
        ("f.json", '{"d": [1', "not valid JSON"),
        ("f.csv", "id,feature,value\nd,1,1\nd,1,2\n", "row 2, column 'feature': '1' has another value"),
        ("f.csv", "id,feature,value\nd,1,1\nd,2,x\n", "row 3, column 'value': 'x' is not a finite"),
        ("f.csv", "id,a,b\n007,1,1\n7,2,2\nNA,3,3\nd,4,4\n7,5,5\n", "row 6, column 'id': '7' is a duplicate"),
        ("f.csv", "id,a\n007,1\n7,2\nd,4\n", "no row for 1 nodes, such as 'NA'"),
        ("f.npy", MATRIX[:3], r"each of the 4 nodes.*\[3, 3\]"),
        ("f.npy", np.where(MATRIX, 1, np.nan), r"row 0 \(node '007'\), column 1: nan"),
        ("f.npy", MATRIX.astype(object), "not a matrix of numbers"),
        ("f.npy", np.zeros((4, 100_001), bool), "the limit is 100,000"),
        ("f.npz", "text", "not a matrix of numbers"),
    ],
)
def test_invalid_feature_file(name, content, message):
    write_file(name, content) if isinstance(content, str) else np.save(name, content)
    with pytest.raises(InputError, match=message):
        make_table_data(features=name).load_graph()


def test_unused_indices_have_no_column():
    data = make_table_data(features=write_file("f.json", '{"7": [10, 99999], "d": [9, 10, 10]}')).data
    assert data.feature_names == ["9", "10", "99999"]
    assert data.x.tolist() == [[0, 0, 0], [0, 1, 1], [0, 0, 0], [1, 1, 0]]


def test_stored_layout_keeps_unused_indices():
    features = write_file("f.json", '{"7": [3], "d": [1]}')
    fitted = make_table_data(features=features).tables.fitted | {"file_features": list("0123"), "width": 4}
    module = make_table_data(features=features)
    module.load_state_dict({"key": "", "tables": fitted})
    assert module.data.x.nonzero().tolist() == [[1, 3], [3, 1]]


@pytest.mark.parametrize("features", [None, "f.json", "f.csv", "f.npz"])
def test_large_sparse_features_are_not_densified(features):
    indices = np.arange(5000) % 1000
    write_file("f.json", json.dumps({node: [int(index)] for node, index in enumerate(indices)}))
    rows = "".join(f"{node},{index}\n" for node, index in enumerate(indices))
    write_file("f.csv", f"id,feature\n{rows}".replace("\n0,0\n", "\n0,0\n0,0\n"))
    scipy.sparse.save_npz("f.npz", scipy.sparse.eye_array(1000).tocsr()[indices])
    options = {"features": features} if features else {"categorical_columns": ["code"]}
    x = make_table_data("0,1\n", f"id,code\n{rows}", **options).load_graph().x
    assert x.is_sparse and x.shape == (5000, 1000)
    assert x.indices().tolist() == [list(range(5000)), indices.tolist()]
    assert (x.values() == 1).all()
