import pickle
from pathlib import Path

import pytest
import torch
from torch_geometric.data import InMemoryDataset

from qufg_lightning.datamodules import PlanetoidData, PyGData, open_dataset
from qufg_lightning.errors import InputError
from tests.toy import make_toy_graph


class SizedDataset(InMemoryDataset):
    """A toy graph whose raw file contains its number of nodes."""

    raw_file_names = "size.txt"
    processed_file_names = "data.pt"

    def __init__(self, root, pre_transform=None):
        super().__init__(root, pre_transform=pre_transform)
        self.load(self.processed_paths[0])

    def download(self):
        raise OSError("no network")

    def process(self):
        graph = make_toy_graph(int(Path(self.raw_paths[0]).read_text()))
        self.save([self.pre_transform(graph) if self.pre_transform else graph], self.processed_paths[0])


@pytest.fixture
def raw_file(tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_DATA", str(tmp_path / "data"))
    path = tmp_path / "data/Sized/raw/size.txt"
    path.parent.mkdir(parents=True)
    path.write_text("30")
    return path


def test_open_dataset_does_not_write_to_raw_directory(raw_file):
    assert PyGData(open_dataset(SizedDataset)).num_nodes == 30
    assert [path.name for path in raw_file.parents[1].rglob("*")] == ["raw", "size.txt"]


def test_open_dataset_invalidates_processed_files(raw_file):
    open_dataset(SizedDataset)
    raw_file.write_text("120")
    assert open_dataset(SizedDataset)[0].num_nodes == 120
    for factor in (2, 3):
        dataset = open_dataset(SizedDataset, pre_transform=lambda g, k=factor: g.update({"x": k * g.x}))
        assert dataset[0].x.max() == factor


def test_opened_dataset_is_picklable(raw_file):
    assert torch.equal(pickle.loads(pickle.dumps(open_dataset(SizedDataset)))[0].x, make_toy_graph().x)


def test_missing_dataset_error_names_path(raw_file):
    raw_file.unlink()
    with pytest.raises(InputError, match=r"Put size\.txt in \$QUFG_DATA/SizedDataset/raw"):
        open_dataset(SizedDataset)


def test_fit_pyg_dataset_from_config(qufg):
    dataset = "{class_path: torch_geometric.datasets.KarateClub}"
    options = ["--data=PyGData", f"--data.dataset={dataset}", "--data.split=RatioSplit"]
    assert "test/accuracy" in qufg("fit", *options, "--trainer.max_epochs=1")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("Cora", [2708, 2 * 5278, 1433, 7, 140, 500, 1000]),
        ("citeseer", [3327, 2 * 4552, 3703, 6, 120, 500, 1000]),
        ("PubMed", [19717, 2 * 44324, 500, 3, 60, 500, 1000]),
    ],
)
def test_planetoid_sizes(name, sizes):
    data = PlanetoidData(name)
    actual = [data.num_nodes, data.data.num_edges, data.num_features, data.num_classes]
    assert actual + [int(mask.sum()) for mask in data.masks] == sizes
