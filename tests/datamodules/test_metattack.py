import json

import numpy as np
import pytest
import scipy.sparse

from qufg_lightning.datamodules.metattack import MetattackData
from qufg_lightning.errors import InputError


def get_edge_set(data):
    return {(i, j) for i, j in data.data.edge_index.T.tolist() if i < j}


def test_indices_refer_to_largest_component(tmp_path, monkeypatch):
    directory = tmp_path / "attacked"
    directory.mkdir()
    monkeypatch.setenv("QUFG_DATA", str(tmp_path))
    matrices = {
        "adj": scipy.sparse.csr_array(([1, 1, 1], ([0, 3, 3], [2, 1, 4])), shape=(5, 5)),
        "attr": scipy.sparse.csr_array(np.arange(5)[:, None]),
    }
    fields = ("data", "indices", "indptr", "shape")
    arrays = {
        f"{name}_{field}": getattr(matrix, field) for name, matrix in matrices.items() for field in fields
    }
    np.savez(directory / "cora.npz", labels=[0, 1, 0, 0, 1], **arrays)
    (directory / "cora_prognn_splits.json").write_text(
        json.dumps({"idx_train": [2], "idx_val": [0], "idx_test": [1]})
    )
    scipy.sparse.save_npz(directory / "cora_meta_adj_0.1.npz", scipy.sparse.csr_array(np.eye(3, k=2)))

    clean, attacked = MetattackData(0), MetattackData(0.1)
    assert (get_edge_set(clean), get_edge_set(attacked)) == ({(0, 1), (1, 2)}, {(0, 2)})
    assert attacked.data.x.flatten().tolist() == [1, 3, 4]
    assert attacked.train_graph.y.tolist() == [-1, -1, 1]
    assert clean.data_hash != attacked.data_hash


def test_missing_files_and_invalid_rate_raise():
    with pytest.raises(InputError, match=r"cora_meta_adj_0\.25\.npz in \$QUFG_DATA/attacked"):
        MetattackData().load_graph()
    with pytest.raises(InputError, match="rate must be one of"):
        MetattackData(0.3)


@pytest.mark.real_data
@pytest.mark.parametrize("rate", [0.05, 0.25])
def test_attack_changes_expected_edge_fraction(rate):
    clean, attacked = MetattackData(0), MetattackData(rate)
    assert [int(mask.sum()) for mask in attacked.masks] == [247, 249, 1988]
    assert (attacked.num_nodes, len(get_edge_set(clean))) == (2485, 5069)
    assert len(get_edge_set(clean) ^ get_edge_set(attacked)) / 5069 == pytest.approx(rate, abs=0.005)
