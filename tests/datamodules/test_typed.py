import logging
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch

from qufg_lightning.datamodules import PyGData
from qufg_lightning.datamodules.typed_datasets import ACMData, DBLPData, IMDBData
from qufg_lightning.errors import InputError
from qufg_lightning.networks import GCN, QUFG
from qufg_lightning.noise import BinaryFlip
from qufg_lightning.spectral import Laplacian
from tests.toy import ToyData
from tests.toy_typed import ToyTypedData, make_toy_typed_graph

AUTHORS, SUBJECTS = "paper-author-paper", "paper-subject-paper"


def test_typed_graph_operators_and_labels():
    source = make_toy_typed_graph()
    data = PyGData(source)
    graph = data.train_graph
    assert set(graph.meta_paths) == {AUTHORS, SUBJECTS, "paper-author-institute-author-paper"}
    assert data.meta_path_names == graph.meta_paths
    assert len(graph.operators) == 3
    assert graph.operators[0] is graph.operators[0]
    assert data.total_nodes == 47
    assert torch.equal(graph.y, source["paper"].y.where(source["paper"].train_mask, -1))
    assert "edge_index" not in source["paper"]


def test_untyped_graph_has_one_operator():
    graph = ToyData().train_graph
    assert graph.operators == [graph.laplacian]
    with pytest.raises(InputError, match="for typed graphs"):
        _ = ToyData(meta_paths=[AUTHORS]).data


@pytest.mark.parametrize("binary", [False, True])
def test_untyped_network_uses_path_sum_and_warns_once(binary, caplog):
    graph = ToyTypedData(meta_paths=[AUTHORS, SUBJECTS], binary_paths=binary).train_graph
    graph = graph.to("cpu", torch.float64)
    expected = Laplacian(graph.edge_index, 30, graph.edge_weight)
    assert (graph.edge_weight is None) == binary
    torch.testing.assert_close(graph.laplacian.to_dense(), expected.to_dense())
    for network in (GCN(12, 3), QUFG(12, 3, 30)):
        assert network.double()(graph).isfinite().all()
    assert caplog.text.count("receives the 2 meta-paths as one graph") == 1


def test_zero_label_rows_are_excluded_from_split():
    source = make_toy_typed_graph()
    source["paper"].y = torch.nn.functional.one_hot(source["paper"].y).float()
    source["paper"].y[[0, 3, 6]] = 0
    data = PyGData(source)
    assert data.data.y[[0, 3, 6]].tolist() == [-1, -1, -1]
    assert not torch.stack(data.masks)[:, [0, 3, 6]].any()
    assert torch.stack(data.masks).sum() == 27


def test_directed_path_is_symmetrized_with_warning(caplog):
    source = make_toy_typed_graph()
    source["paper", "cites", "paper"].edge_index = torch.tensor([[0], [1]])
    with caplog.at_level(logging.WARNING):
        graph = PyGData(source, meta_paths=["paper-paper", AUTHORS]).train_graph
    assert [record.args for record in caplog.records] == [("paper-cites-paper",)]
    assert graph.operators[0].to_dense()[:2, :2].round(decimals=9).tolist() == [[1, -1], [-1, 1]]


def test_ambiguous_or_unknown_target_raises():
    source = make_toy_typed_graph()
    source["author"].y = torch.zeros(12)
    with pytest.raises(InputError, match="set target to one of paper, author"):
        _ = PyGData(source).data
    with pytest.raises(InputError, match="target must be one of paper, author"):
        _ = PyGData(source, target="book").data
    assert PyGData(source, target="paper").num_nodes == 30


def test_feature_noise_applies_to_target_type():
    data = ToyTypedData(noise=[BinaryFlip(1.0)])
    assert torch.equal(data.train_graph.x, 1 - data.data.x)


def test_data_hash_depends_on_edges_paths_and_weights():
    changed = make_toy_typed_graph()
    changed["works_at"].edge_index = changed["works_at"].edge_index[:, 1:]
    variants = [PyGData(changed), ToyTypedData(meta_paths=[AUTHORS]), ToyTypedData(binary_paths=True)]
    assert len({data.data_hash for data in [*variants, ToyTypedData(), ToyTypedData()]}) == 4


def test_han_file_converts_cliques_to_subjects(tmp_path):
    subject, coauthorship = np.array([0, 1, 0, 2, 1, 0]), np.eye(6) + np.fliplr(np.eye(6))
    arrays = {"PAP": coauthorship, "PLP": subject[:, None] == subject, "feature": np.eye(6)}
    arrays |= {"label": np.eye(2)[[0, 1] * 3], "train_idx": [0, 1], "val_idx": [2, 3], "test_idx": [4, 5]}
    scipy.io.savemat(tmp_path / "ACM3025.mat", arrays)
    data = ACMData(root=str(tmp_path))
    edges = data.data.typed_edges
    np.testing.assert_array_equal(edges.build_adjacency([SUBJECTS]).toarray(), arrays["PLP"])
    np.testing.assert_array_equal(
        edges.build_adjacency(["paper-shares_author-paper"]).toarray(), coauthorship
    )
    assert data.masks.val.nonzero().flatten().tolist() == [2, 3]


def test_missing_file_error_names_path():
    with pytest.raises(InputError, match=r"Put ACM3025.mat in \$QUFG_DATA/HAN"):
        _ = ACMData().data


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("data", "split", "paths"),
    [
        (ACMData(), [600, 300, 2125], {"paper-shares_author-paper", SUBJECTS}),
        (ACMData("hgb"), [725, 182, 2118], {"paper-cite-paper", AUTHORS, SUBJECTS, "paper-term-paper"}),
        (IMDBData(), [400, 400, 3478], {"movie-actor-movie", "movie-director-movie"}),
        (
            DBLPData(),
            [400, 400, 3257],
            {f"author-paper{middle}-author" for middle in ("", "-term-paper", "-conference-paper")},
        ),
    ],
)
def test_dataset_splits_and_meta_paths(data, split, paths):
    assert [int(mask.sum()) for mask in data.masks] == split
    assert set(data.meta_path_names) == paths


@pytest.mark.real_data
def test_subject_path_reproduces_han_matrix():
    expected = scipy.io.loadmat(Path(os.environ["QUFG_DATA"]) / "HAN/ACM3025.mat", variable_names=["PLP"])
    assert np.array_equal(ACMData().data.typed_edges.build_adjacency([SUBJECTS]).toarray(), expected["PLP"])


def test_path_sum_has_equal_total_weights():
    edges = ToyTypedData(meta_paths=[AUTHORS, SUBJECTS]).data.typed_edges
    smaller, larger = sorted((edges.build_adjacency([name]).toarray() for name in edges.paths), key=np.sum)
    np.testing.assert_allclose(
        edges.build_adjacency().toarray(), smaller + larger * smaller.sum() / larger.sum()
    )
    assert edges.build_laplacian().lambda_max == 1
