import pytest
import torch

from qufg_lightning.data import NodeSample
from qufg_lightning.errors import InputError
from qufg_lightning.networks import PrecomputedQUFG
from qufg_lightning.spectral import ChebyshevFramelet, Sigmoid
from tests.toy import ToyData
from tests.toy_typed import ToyTypedData

NODES = torch.tensor([7, 2, 29])


@pytest.mark.parametrize("mixing", ["gains", "weights"])
@pytest.mark.parametrize("data", [ToyData, ToyTypedData])
def test_logits_match_formula(data, mixing):
    graph = data().train_graph
    network = PrecomputedQUFG(12, 3, graph.meta_paths, mixing=mixing, num_layers=1).eval()
    network.gains.data.uniform_()
    weights = network.layers[0].weight.view(len(graph.meta_paths), -1, 12, 3)
    expected = sum(
        (gains[:, None, None] * network.framelet.decompose(graph.x, operator) @ weight).sum(0)
        for gains, weight, operator in zip(
            network.gains, weights, graph.get_operators(self_loops=True), strict=True
        )
    )
    torch.testing.assert_close(network(graph), expected)
    torch.testing.assert_close(network(NodeSample(graph, NODES)), expected[NODES])


def test_different_transforms_on_one_graph():
    graph = ToyData().train_graph
    without_loops, with_loops = (PrecomputedQUFG(12, 3, self_loops=loops) for loops in (False, True))
    first = without_loops.get_band_cache(graph).rows(NODES)
    assert not torch.allclose(with_loops.get_band_cache(graph).rows(NODES), first)
    assert torch.equal(without_loops.get_band_cache(graph).rows(NODES), first)


def test_learnable_bank_raises():
    with pytest.raises(InputError, match="learnable"):
        PrecomputedQUFG(12, 3, framelet=ChebyshevFramelet(Sigmoid(learnable=True), degree=2))


def test_mismatched_meta_paths_raise():
    graph = ToyTypedData().train_graph
    with pytest.raises(InputError, match="built for the meta-paths"):
        PrecomputedQUFG(12, 3)(graph)
    network = PrecomputedQUFG(12, 3, graph.meta_paths)
    network(graph)  # opens the band cache, which must not bypass the guard
    reordered = PrecomputedQUFG(12, 3, graph.meta_paths[::-1])
    with pytest.raises(InputError, match="in that order"):
        reordered(graph)
    with pytest.raises(InputError, match="in that order"):
        reordered.load_state_dict(network.state_dict())


@pytest.mark.cuda
def test_cuda_matches_cpu(tmp_path, monkeypatch):
    graph = ToyTypedData().train_graph
    network = PrecomputedQUFG(12, 3, graph.meta_paths).eval()
    expected = network(graph)
    network.cuda()
    torch.testing.assert_close(network(NodeSample(graph, NODES)).cpu(), expected[NODES], atol=1e-4, rtol=1e-4)
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    torch.testing.assert_close(network(graph.to("cuda")).cpu(), expected, atol=1e-4, rtol=1e-4)
