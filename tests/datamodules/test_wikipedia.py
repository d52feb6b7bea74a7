import numpy as np
import pytest

from qufg_lightning.datamodules import WikipediaData
from qufg_lightning.errors import InputError


def test_repeat_selects_next_split(tmp_path, monkeypatch):
    directory = tmp_path / "Heterophilous" / "npz"
    directory.mkdir(parents=True)
    monkeypatch.setenv("QUFG_DATA", str(tmp_path))
    subset_indices = np.array([[0, 0, 1, 2], [2, 1, 0, 0]])
    masks = {f"{name}_masks": subset_indices == index for index, name in enumerate(["train", "val", "test"])}
    arrays = {"node_features": np.eye(4), "node_labels": [0, 1, 0, 1], "edges": [[0, 1], [1, 3]]}
    np.savez(directory / "squirrel_filtered.npz", **arrays, **masks)
    graph = WikipediaData("squirrel", repeat=1).train_graph
    assert graph.y.tolist() == [-1, -1, 0, 1]
    assert sorted(graph.edge_index.T.tolist()) == [[0, 1], [1, 0], [1, 3], [3, 1]]
    with pytest.raises(InputError, match=r"chameleon_filtered\.npz in \$QUFG_DATA/Heterophilous"):
        WikipediaData("chameleon").load_graph()
