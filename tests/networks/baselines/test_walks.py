from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pytest
import scipy.sparse
import torch
from torch.nn.functional import logsigmoid

from qufg_lightning.datamodules import PyGData
from qufg_lightning.errors import InputError
from qufg_lightning.networks import DeepWalk, ESim, HERec, Metapath2Vec
from qufg_lightning.networks.baselines.skip_gram import compute_skip_gram_loss
from qufg_lightning.networks.baselines.walks import WalkGraph, WalkStep, sample_indices, sample_walks
from tests.toy import ToyData
from tests.toy_typed import ToyTypedData, make_toy_typed_graph

AUTHOR_PATH, SUBJECT_PATH = "paper-author-paper", "paper-subject-paper"
SMALL_OPTIONS = {"channels": 8, "num_walks": 32, "walk_length": 10}
NETWORKS = {
    "deepwalk": lambda data: DeepWalk(3, data.total_nodes, **SMALL_OPTIONS),
    "metapath2vec": lambda data: Metapath2Vec(3, data.total_nodes, **SMALL_OPTIONS),
    "herec": lambda data: HERec(3, data.num_nodes, data.meta_path_names, **SMALL_OPTIONS),
    "esim": lambda data: ESim(3, data.total_nodes, data.meta_path_names, channels=8, num_instances=300),
}


def test_walk_step_transition_probabilities():
    matrix = np.array([[0, 1, 3, 0], [0, 0, 0, 0], [1e-9, 0, 1e-9, 0], [0, 0, 0, 0]])
    walks = sample_walks(torch.arange(4).repeat(10_000), [WalkStep(scipy.sparse.csr_array(matrix), "cpu")], 2)
    frequencies = (walks @ torch.tensor([4, 1])).bincount().view(4, 4) / 10_000
    expected = torch.tensor([[0, 0.25, 0.75, 0], [0, 0, 0, 1], [0.5, 0, 0.5, 0], [0, 0, 0, 1]])
    torch.testing.assert_close(frequencies, expected, atol=0.02, rtol=0)
    assert torch.equal(frequencies == 0, expected == 0)


def test_walks_follow_meta_path():
    source = make_toy_typed_graph()
    graph = PyGData(source, meta_paths=[AUTHOR_PATH]).train_graph
    authorship_edges = {(paper, 30 + author) for author, paper in source["writes"].edge_index.T.tolist()}
    (walks,) = Metapath2Vec(3, 47, num_walks=200, walk_length=7).sample_batch(graph)
    is_isolated = walks[:, 0] == 29
    assert walks[is_isolated, 1:].unique().tolist() == [47]
    papers, authors = walks[~is_isolated, ::2], walks[~is_isolated, 1::2]
    for adjacent_papers in (papers[:, :-1], papers[:, 1:]):
        assert (
            set(zip(adjacent_papers.flatten().tolist(), authors.flatten().tolist(), strict=True))
            == authorship_edges
        )
    network = HERec(3, 30, [AUTHOR_PATH], num_walks=200, walk_length=4)
    (endpoints,) = network.sample_batch(graph)
    adjacency = graph.typed_edges.build_adjacency().toarray()
    endpoints = endpoints[endpoints[:, 0] != 29]
    assert endpoints.shape[1] == 4
    assert adjacency[endpoints[:, :-1], endpoints[:, 1:]].all()


def test_instance_sampler_is_uniform():
    source = make_toy_typed_graph(8)
    walk_graph = WalkGraph(PyGData(source, meta_paths=[AUTHOR_PATH]).train_graph)
    start_weights, steps = walk_graph.build_instance_sampler(AUTHOR_PATH)
    counts = Counter(map(tuple, sample_walks(sample_indices(start_weights, 40_000), steps, 3).tolist()))
    authorship_edges = set(map(tuple, source["writes"].edge_index.T.tolist()))
    assert set(counts) == {(p, 8 + a, q) for (a, p), (b, q) in product(authorship_edges, repeat=2) if a == b}
    assert list(counts.values()) == pytest.approx([40_000 / len(counts)] * len(counts), rel=0.12)


def test_skip_gram_loss_matches_pairwise_loop():
    vectors, contexts = torch.randn(2, 7, 4)
    walks, noise = torch.tensor([[0, 1, 0, 2, 3], [4, 5, 6, 6, 6]]), torch.randint(6, (2, 4))
    losses = [
        -logsigmoid(vectors[row[i]] @ contexts[row[j]])
        - 3 * logsigmoid(-contexts[negatives] @ vectors[row[i]]).mean()
        for row, negatives in zip(walks, noise, strict=True)
        for i, j in permutations(range(5), 2)
        if abs(i - j) <= 2 and 6 not in (row[i], row[j])
    ]
    torch.testing.assert_close(
        compute_skip_gram_loss(vectors, contexts, walks, noise, 2, 3), torch.stack(losses).mean()
    )


def test_esim_loss_matches_pairwise_loop():
    network = ESim(3, 9, [AUTHOR_PATH], channels=4, negatives=2)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    instances, x = torch.randint(9, (2, 3, 3)), network.vectors[0]
    pairs = [(*span, row) for span, row in zip(combinations(range(3), 2), [4, 0, 2], strict=True)]
    total = 0
    for group, (start, stop, row), i, j in product(instances, pairs, range(3), range(3)):
        u, v = x[group[i, start]], x[group[j, stop]]
        score = network.mu[row] + network.p[row] @ u + network.q[row] @ v + u @ v
        total -= logsigmoid(score if i == j else -score)
    torch.testing.assert_close(
        network._compute_instance_loss(instances, torch.tensor(pairs).T), total / (2 * 3 * 3)
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_unsupervised_embeddings_separate_classes(name):
    data = ToyTypedData(meta_paths=[AUTHOR_PATH])
    network, graph, y = NETWORKS[name](data), data.train_graph, data.data.y[:-1]
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(30):
        optimizer.zero_grad()
        network.compute_structure_loss(graph).backward()
        optimizer.step()
    vectors = network.embed(graph)[:-1]
    nearest = torch.cdist(vectors, vectors).fill_diagonal_(torch.inf).argmin(1)
    assert (y[nearest] == y).float().mean() > 0.9


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("typed", [True, False])
def test_embedding_gradient_is_independent_of_labels(name, typed):
    data = ToyTypedData() if typed else ToyData()
    network, gradients = NETWORKS[name](data), []
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    for labels in (data.data.y, data.data.y.roll(1)):
        torch.manual_seed(0)
        loss = network.training_loss(data.train_graph, torch.arange(30), labels)
        gradients.append(torch.autograd.grad(loss, [network.vectors, network.head.weight]))
    assert gradients[0][0].any()
    torch.testing.assert_close(gradients[0][0], gradients[1][0])
    assert not torch.allclose(gradients[0][1], gradients[1][1])


@pytest.mark.parametrize("name", NETWORKS)
def test_empty_relation_has_zero_gradient(name):
    source = make_toy_typed_graph()
    for store in source.edge_stores:
        store.edge_index = store.edge_index[:, :0]
    data = PyGData(source, meta_paths=[SUBJECT_PATH])
    network = NETWORKS[name](data)
    loss = network.compute_structure_loss(data.train_graph)
    loss.backward()
    assert loss == 0
    assert not network.vectors.grad.any()


def test_embeddings_reject_other_nodes():
    network = DeepWalk(3, 47)
    network(ToyTypedData().train_graph)
    with pytest.raises(InputError, match="other nodes"):
        network(PyGData(make_toy_typed_graph(seed=1)).train_graph)
    with pytest.raises(InputError, match="vectors for 30 nodes, and the graph has 47"):
        DeepWalk(3, 30).compute_structure_loss(ToyTypedData().train_graph)


@pytest.mark.parametrize("weights", [[1.0], [0.0, 0.0], [2.0, -1.0]])
def test_invalid_path_weights_raise(weights):
    with pytest.raises(InputError, match="weight"):
        ESim(3, 47, [AUTHOR_PATH, SUBJECT_PATH], path_weights=weights)
