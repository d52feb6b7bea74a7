import io
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset

from qufg_lightning.datamodules import ACMData, DBLPData, MetattackData, PlanetoidData, WikipediaData
from qufg_lightning.datasets.loading import open_dataset
from qufg_lightning.errors import InputError

VALUES = np.arange(1.0, 4097.0)


def make_raw_files():
    archive = io.BytesIO()
    np.savez(archive, x=VALUES)
    return {"x.npz": archive.getvalue(), "y.txt": b"1\n2\n3\n"}


class LocalDataset(InMemoryDataset):
    raw_file_names = ("x.npz", "y.txt")
    processed_file_names = "data.pt"

    def __init__(self, root):
        super().__init__(root)
        self.load(self.processed_paths[0])

    def process(self):
        x = torch.tensor(np.load(self.raw_paths[0])["x"])
        self.save([Data(x, y=torch.tensor(np.loadtxt(self.raw_paths[1])))], self.processed_paths[0])


class RemoteDataset(LocalDataset):
    def download(self):
        write_raw_files(Path(self.raw_dir))


def write_raw_files(directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in make_raw_files().items():
        (directory / name).write_bytes(content)


def zero_middle_bytes(path):
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes((content[:middle] + bytes(16) + content[middle + 16 :])[: len(content)])


def assert_intact(dataset):
    assert dataset[0].x.tolist() == VALUES.tolist()
    assert dataset[0].y.tolist() == [1, 2, 3]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_open_dataset_reuses_valid_cache(monkeypatch):
    open_dataset(RemoteDataset)
    for method in ("download", "process"):
        monkeypatch.setattr(RemoteDataset, method, Mock(side_effect=AssertionError))
    assert_intact(open_dataset(RemoteDataset))


def test_open_dataset_prints_nothing(monkeypatch, capsys):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # PyG is silent when this is set
    open_dataset(RemoteDataset)
    assert capsys.readouterr() == ("", "")


def test_interrupted_download_is_not_reused(monkeypatch):
    def write_partial_download(dataset):
        write_raw_files(Path(dataset.raw_dir))
        Path(dataset.raw_paths[1]).write_text("1\n2\n")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RemoteDataset, "download", write_partial_download)
        open_dataset(RemoteDataset)
    assert_intact(open_dataset(RemoteDataset))


def test_unverified_download_of_release_0_2_is_ignored(cache_directory):
    raw_directory = cache_directory / "datasets/RemoteDataset/raw"
    write_raw_files(raw_directory)
    (raw_directory / "y.txt").write_text("1\n2\n")
    assert_intact(open_dataset(RemoteDataset))


@pytest.mark.parametrize("name", ["x.npz", "y.txt", "data.pt", "checksums.json"])
def test_damaged_cache_is_recreated(name, cache_directory):
    open_dataset(RemoteDataset)
    paths = list(cache_directory.rglob(name))
    assert paths
    for path in paths:
        zero_middle_bytes(path)
    assert_intact(open_dataset(RemoteDataset))


@pytest.mark.parametrize("root", [None, "data/Remote"])
def test_download_does_not_modify_data_directory(root, monkeypatch):
    monkeypatch.setenv("QUFG_DATA", "data")
    raw_directory = Path("data/Remote/raw")
    raw_directory.mkdir(parents=True)
    (raw_directory / "y.txt").write_text("7")
    assert_intact(open_dataset(RemoteDataset, root))
    assert {path.name: path.read_text() for path in raw_directory.parent.rglob("*.*")} == {"y.txt": "7"}


def test_missing_files_without_download_method():
    with pytest.raises(InputError, match=r"Put x\.npz, y\.txt in \S*absent/raw"):
        open_dataset(LocalDataset, "absent")


@pytest.mark.parametrize(("damaged", "intact"), [("x.npz", "y.txt"), ("y.txt", "x.npz")])
def test_damaged_raw_file_is_named(damaged, intact):
    write_raw_files(Path("data/raw"))
    zero_middle_bytes(Path("data/raw", damaged))
    with pytest.raises(InputError, match=damaged) as error:
        open_dataset(LocalDataset, "data")
    assert intact not in str(error.value)
    assert Path("data/raw", damaged).exists()


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("data_class", "directory", "file"),
    [
        (PlanetoidData, "Planetoid", "Cora/raw/ind.cora.allx"),
        (DBLPData, "DBLP", "raw/labels.npy"),
        (ACMData, "HAN", "ACM3025.mat"),
        (MetattackData, "attacked", "cora_prognn_splits.json"),
        (WikipediaData, "Heterophilous", "npz/chameleon_filtered.npz"),
    ],
)
def test_truncated_published_file_is_named(data_class, directory, file):
    shutil.copytree(Path(os.environ["QUFG_DATA"], directory), "data", copy_function=shutil.copyfile)
    os.truncate(Path("data", file), 1000)
    with pytest.raises(InputError, match=rf"^[^,]*{file}[^,]"):
        data_class(root="data").load_graph()
