from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset

from qufg_lightning.datamodules import PyGData, open_dataset
from qufg_lightning.errors import InputError
from tests.toy import make_toy_graph

SPLIT = {"train": torch.arange(3, 18), "valid": torch.arange(18, 24), "test": torch.tensor([29, 0, 25])}


class FakePropPredDataset(InMemoryDataset):
    """Uses the file layout of `PygNodePropPredDataset` in ogb 1.3.6."""

    raw_file_names = "edges.txt"
    processed_file_names = "data.pt"

    def __init__(self, name: str, root: str = "dataset"):
        self.name = name
        directory = Path(root, name.replace("-", "_"))
        # OGB prompts on standard input if the directory exists without this file.
        assert not directory.exists() or (directory / "RELEASE_v1.txt").exists()
        super().__init__(str(directory))
        self.data, self.slices = torch.load(self.processed_paths[0])

    def download(self):
        raise ConnectionError("offline")

    def process(self):
        graph = make_toy_graph()
        data = Data(graph.x, graph.edge_index, y=graph.y[:, None])
        if self.name == "ogbn-typed":
            data = Data(
                x_dict={"paper": data.x},
                y_dict={"paper": data.y},
                num_nodes_dict={"paper": 30, "author": 40},
                edge_index_dict={("author", "writes", "paper"): data.edge_index},
            )
        torch.save(self.collate([data]), self.processed_paths[0])

    def get_idx_split(self):
        split = torch.load(Path(self.root, "split.pt"))
        return {k: {"paper": v} for k, v in split.items()} if self.name == "ogbn-typed" else split


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    for name in ("ogbn_plain", "ogbn_typed"):
        (tmp_path / "OGB" / name / "raw").mkdir(parents=True)
        (tmp_path / "OGB" / name / "raw/edges.txt").touch()
        (tmp_path / "OGB" / name / "RELEASE_v1.txt").touch()
        torch.save(SPLIT, tmp_path / "OGB" / name / "split.pt")
    monkeypatch.setenv("QUFG_DATA", str(tmp_path))


@pytest.mark.parametrize(
    ("name", "meta_path"), [("ogbn-plain", "edges"), ("ogbn-typed", "paper-author-paper")]
)
def test_ogb_split_is_used(data_directory, name, meta_path):
    data = PyGData(open_dataset(FakePropPredDataset, name=name))
    assert [mask.nonzero().flatten().tolist() for mask in data.masks] == [
        sorted(nodes.tolist()) for nodes in SPLIT.values()
    ]
    assert torch.equal(data.data.y, make_toy_graph().y)
    assert data.meta_path_names == [meta_path]


def test_fit_ogb_dataset_from_cli(data_directory, qufg):
    output = qufg(
        *("fit", "--config", "generated/precomputed", "--trainer.max_epochs", 1, "--data", "PyGData"),
        *("--data.dataset", "tests.datasets.test_ogb.FakePropPredDataset"),
        *("--data.dataset.name", "ogbn-plain"),
    )
    assert "ogbn-plain-precomputedqufg" in output
    assert not Path("dataset").exists()


def test_failed_download_is_removed_before_retry():
    for _ in range(2):
        with pytest.raises(InputError, match="QUFG_DATA/OGB/ogbn_absent/raw"):
            open_dataset(FakePropPredDataset, name="ogbn-absent")
