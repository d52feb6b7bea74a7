from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import coalesce, to_undirected

from qufg_lightning.datamodules import PyGData
from qufg_lightning.errors import InputError
from qufg_lightning.noise import AddEdges, RemoveEdges, SuppliedEdges
from tests.toy import ToyData, make_toy_graph
from tests.toy_typed import ToyTypedData, make_toy_typed_graph


def get_edge_weights(data):
    weights = [1] * data.edge_index.shape[1] if data.edge_weight is None else data.edge_weight.tolist()
    edges = dict(zip(map(tuple, data.edge_index.T.tolist()), weights, strict=True))
    assert len(edges) == len(weights), "duplicate edge"
    assert all(edges[j, i] == weight for (i, j), weight in edges.items())
    return edges


def make_path_graph(num_nodes):
    edge_index = torch.stack([torch.arange(num_nodes - 1), torch.arange(1, num_nodes)])
    return Data(edge_index=torch.cat([edge_index, edge_index.flip(0)], 1), num_nodes=num_nodes)


@pytest.mark.parametrize(
    ("noise", "expected_count"), [(RemoveEdges(0.3), 70), (RemoveEdges(1), 0), (AddEdges(2.5), 350)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_edge_noise_changes_exact_count(noise, expected_count, weighted):
    data = make_path_graph(101)
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[7], [7]])], 1)
    data.edge_weight = data.edge_index.sum(0) + 0.5 if weighted else None
    data.edge_attr = torch.ones(201, 2)
    noisy = noise(data)
    before, after = get_edge_weights(data), get_edge_weights(noisy)
    assert len(after) == 2 * expected_count + 1
    assert [i for i, j in after if i == j] == [7]
    assert before.items() <= after.items() if expected_count > 100 else after.items() <= before.items()
    assert set(after.values()) <= set(before.values())
    assert (noisy.edge_weight is not None) == weighted and noisy.edge_attr is None


@pytest.mark.parametrize(("noise", "candidate_count"), [(RemoveEdges(0.4), 5), (AddEdges(0.4), 10)])
def test_edge_noise_samples_pairs_uniformly(noise, candidate_count):
    data = make_path_graph(6)
    changes = (
        get_edge_weights(noise.with_repeat(seed)(data)).keys() ^ get_edge_weights(data).keys()
        for seed in range(300)
    )
    counts = Counter((i, j) for changed in changes for i, j in changed if i < j)
    assert len(counts) == candidate_count
    assert scipy.stats.chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize("rate", [0, 0.3, 1])
@pytest.mark.parametrize("form", ["symmetric", "directed", "duplicated", "cycle", "empty"])
def test_remove_edges_is_independent_of_edge_order_and_unit_weights(rate, form):
    directed = coalesce(torch.randint(20, (2, 150)))
    symmetric = to_undirected(directed)
    edge_index = {
        "symmetric": symmetric,
        "directed": directed,
        "duplicated": symmetric.repeat_interleave(2, 1),
        "cycle": torch.stack([torch.arange(20), torch.arange(20).roll(-1)]),  # equal in- and out-degrees
        "empty": symmetric[:, :0],
    }[form]
    noise, weight = RemoveEdges(rate), torch.ones(edge_index.shape[1])
    expected = noise(Data(edge_index=edge_index, edge_weight=weight, num_nodes=22)).edge_index
    for edges in (edge_index, edge_index.int(), edge_index.flip(0), edge_index.flip(1)):
        torch.testing.assert_close(noise(Data(edge_index=edges, num_nodes=22)).edge_index, expected)


def test_add_edges_up_to_complete_graph():
    assert len(get_edge_weights(AddEdges(2)(make_path_graph(6)))) == 30
    with pytest.raises(InputError, match="11 edges cannot be added: only 10 pairs"):
        AddEdges(2.2)(make_path_graph(6))


def test_add_edges_in_disjoint_union():
    union = Batch.from_data_list([make_path_graph(4), make_path_graph(1), make_path_graph(6)])
    noisy = AddEdges(13 / 8)(union)
    assert len(get_edge_weights(noisy)) == 4 * 3 + 6 * 5
    assert torch.equal(*union.batch[noisy.edge_index])


def test_add_edges_with_pair_count_above_int32():
    data = Data(edge_index=make_path_graph(1001).edge_index, num_nodes=1_000_000)
    noisy = AddEdges(1)(data)
    assert len(get_edge_weights(noisy)) == 4000
    new_sources = noisy.edge_index[0][noisy.edge_index[0] > 1000]
    assert scipy.stats.kstest(new_sources / 1e6, "uniform").pvalue > 0.01


@pytest.mark.parametrize("noise", [RemoveEdges(0.5), AddEdges(0.5)])
@pytest.mark.parametrize("num_nodes", [1, 4])
def test_edge_noise_without_edges(noise, num_nodes):
    assert not get_edge_weights(noise(Data(edge_index=torch.empty(2, 0).long(), num_nodes=num_nodes)))


def make_noisy_relations(*noise):
    graph = make_toy_typed_graph()
    graph["paper", "cites", "paper"].edge_index = make_path_graph(30).edge_index[:, :20]
    graph["paper", "resembles", "paper"].edge_index = make_path_graph(21).edge_index
    graph["paper", "written_by", "author"].edge_index = graph["writes"].edge_index.flip(0)
    return PyGData(graph, noise=noise, meta_paths=["paper-author-paper"]).train_graph.typed_edges.relations


@pytest.mark.parametrize(("noise", "sign"), [(RemoveEdges(0.5), -1), (AddEdges(0.5), 1)])
def test_edge_noise_updates_reverse_relation(noise, sign):
    clean, noisy = make_noisy_relations(), make_noisy_relations(noise)
    for edge_type, before in clean.matrices.items():
        after = noisy.matrices[edge_type]
        assert (sign * (after - before)).data.tolist() == [1] * round(before.nnz / 2)
        assert (after != noisy.matrices[noisy.reverse[edge_type]].T).nnz == 0


def test_add_edges_to_directed_relation_adds_no_self_loops():
    noisy = make_noisy_relations(AddEdges(42.5, relations=["paper-cites-paper"]))
    assert (noisy.matrices["paper", "cites", "paper"].toarray() == 1 - np.eye(30)).all()


def test_relations_accepts_reverse_name():
    clean, noisy = (
        make_noisy_relations(),
        make_noisy_relations(RemoveEdges(1, relations=["paper-written_by-author"])),
    )
    changed = [
        edge_type.name
        for edge_type in clean.input_types
        if (clean.matrices[edge_type] != noisy.matrices[edge_type]).nnz
    ]
    assert changed == ["writes", "written_by"]


def test_edge_noise_rejects_invalid_relations():
    with pytest.raises(InputError, match=r"author-writes-paper.*got 'reads'"):
        make_noisy_relations(RemoveEdges(0.5, relations=["reads"]))
    with pytest.raises(InputError, match="in the relation paper-about-subject"):
        make_noisy_relations(AddEdges(3))
    with pytest.raises(InputError, match="has no types"):
        RemoveEdges(0.5, relations=["reads"])(make_toy_graph())


def save_adjacency(name, weight=1, size=30):
    scipy.sparse.save_npz(name, scipy.sparse.csr_array(([weight, 0], ([2, 3], [5, 4])), shape=(size, size)))
    return name


@pytest.mark.parametrize("weight", [1, 2.5])
def test_supplied_edges_test_only(weight):
    data = ToyData(noise=[SuppliedEdges(save_adjacency("attack.npz", weight), test_only=True)], repeat=3)
    assert get_edge_weights(data.test_graph) == {(2, 5): weight, (5, 2): weight}
    assert (data.test_graph.edge_weight is None) == (weight == 1)
    assert (
        get_edge_weights(data.train_graph)
        == get_edge_weights(data.data)
        == get_edge_weights(make_toy_graph())
    )


def test_supplied_edges_rejects_invalid_files(tmp_path):
    (tmp_path / "text.npz").write_text("0,1")
    (tmp_path / "empty.npz").touch()
    np.savez("objects.npz", format=np.array([{}]))
    np.save("dense.npy", np.eye(30))
    np.savez("damaged.npz", format="csr", shape=[30, 30], data=[1], indices=[99], indptr=[0] + [1] * 30)
    np.savez(
        "unsorted_indptr.npz",
        format="csr",
        shape=[30, 30],
        data=[1],
        indices=[9],
        indptr=[0, 10**6] + [1] * 29,
    )
    for name in (
        "absent.npz",
        "text.npz",
        "empty.npz",
        "objects.npz",
        "dense.npy",
        "damaged.npz",
        "unsorted_indptr.npz",
    ):
        with pytest.raises(InputError, match=f"{name} cannot be read"):
            SuppliedEdges(name)(make_toy_graph())
    with pytest.raises(InputError, match=r"shape \[20, 20\], but the graph has 30 nodes"):
        SuppliedEdges(save_adjacency("small.npz", size=20))(make_toy_graph())
    with pytest.raises(InputError, match="not negative"):
        SuppliedEdges(save_adjacency("negative.npz", -1))(make_toy_graph())
    with pytest.raises(InputError, match="typed graph"):
        SuppliedEdges(save_adjacency("attack.npz"))(ToyTypedData().data)


@pytest.mark.filterwarnings("ignore:Overlapped entries")
def test_supplied_edges_detect_damage_at_any_offset(tmp_path):
    file = tmp_path / save_adjacency("attack.npz")
    content = file.read_bytes()
    for offset in range(0, len(content) - 16, 7):
        file.write_bytes(content[:offset] + bytes(16) + content[offset + 16 :])
        try:
            assert get_edge_weights(SuppliedEdges(str(file))(make_path_graph(30))) == {(2, 5): 1, (5, 2): 1}
        except InputError as error:
            assert "attack.npz" in str(error)


def test_add_edges_rate_limit():
    with pytest.raises(InputError, match=r"rate must be in \[0, 1000\], got 1e\+308"):
        AddEdges(1e308)
