import copy

import pytest
import torch

from qufg_lightning.data import Graph
from qufg_lightning.layers import QUFGConv
from qufg_lightning.networks import GCN, MLP, QUFG, UFG
from qufg_lightning.spectral import ChebyshevFramelet, Entropy, ExactFramelet, Laplacian, Linear
from tests.dense import assert_equal, make_signal, parametrize_graphs
from tests.runs import read_curve, read_saved_metrics, run_fit
from tests.toy import make_toy_graph

pytestmark = pytest.mark.cuda
CUDA = "--trainer.accelerator=cuda"
NETWORKS = {
    "qufg": lambda: QUFG(12, 3, 30, input_dropout=0.2),
    "bands": lambda: QUFG(12, 3, shrinkage=None),
    "cutoff": lambda: QUFG(12, 3, shrinkage="hard", cutoff="full"),
    "alpha": lambda: QUFG(12, 3, 30, framelet=ChebyshevFramelet(Entropy(learnable=True), degree=3)),
    "exact": lambda: QUFG(12, 3, 30, framelet=ExactFramelet(Entropy(learnable=True))),
    "ufg": lambda: UFG(12, 3, 30),
    "gcn": lambda: GCN(12, 3),
    "mlp": lambda: MLP(12, 3),
}
parametrize_density = pytest.mark.parametrize("density", [0.1, 1.0])


def make_graph(density):
    return Graph(make_signal(30, 12) * (torch.rand(30, 12) < density), make_toy_graph().edge_index)


def compute_output_and_gradients(module, *inputs):
    output = module(*inputs)
    return [output, *torch.autograd.grad(output.square().sum(), list(module.parameters()))]


@parametrize_graphs
def test_transforms_and_layer_match_cpu(edges):
    laplacian, x = Laplacian(*edges), make_signal(edges.num_nodes, 3)
    for framelet in (ChebyshevFramelet(Linear()), ExactFramelet(Entropy())):
        bands = framelet.decompose(x, laplacian)
        assert_equal(framelet.decompose(x.cuda(), laplacian).cpu(), bands)
        assert_equal(
            framelet.reconstruct(bands.cuda(), laplacian).cpu(), framelet.reconstruct(bands, laplacian)
        )
    layer = QUFGConv(3, 2).double()
    assert_equal(layer(x, edges.edge_index), layer.cuda()(x.cuda(), edges.edge_index.cuda()).cpu())


@parametrize_density
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-3)])
def test_networks_and_gradients_match_cpu(name, density, dtype, tolerance):
    network, graph = NETWORKS[name]().to(dtype).eval(), make_graph(density).to("cpu", dtype)
    actual = compute_output_and_gradients(copy.deepcopy(network).cuda(), graph.to("cuda"))
    assert_equal([tensor.cpu() for tensor in actual], compute_output_and_gradients(network, graph), tolerance)


@parametrize_density
@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "exact"])
def test_step_does_not_synchronize(name, density):
    network, graph = NETWORKS[name]().cuda(), make_graph(density).to("cuda", torch.float32)
    compute_output_and_gradients(network, graph)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = compute_output_and_gradients(network, graph)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(tensor.isfinite().all() for tensor in results)


@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed", "64-true"])
@pytest.mark.parametrize("network", ["QUFG", "UFG", "GCN"])
def test_every_precision_trains(network, precision):
    result = run_fit(CUDA, f"--model.network={network}", f"--trainer.precision={precision}", epochs=60)
    losses = read_curve(result.folder, "train/loss")
    assert sum(losses[epoch] for epoch in range(55, 60)) < 0.9 * sum(losses[epoch] for epoch in range(5))


def test_run_matches_cpu_and_checkpoint_loads_on_cpu(qufg):
    options = ["--model.network=QUFG", "--model.network.dropout=0", "--model.monitor=val/loss"]
    result = run_fit(*options, CUDA, epochs=15)
    assert result.metrics == pytest.approx(run_fit(*options, epochs=15).metrics, abs=1e-3)
    printed = qufg(
        "test", f"--ckpt_path={result.folder}/best.ckpt", "--trust_code", "--trainer.accelerator=cpu"
    )
    assert read_saved_metrics(printed)["test/loss"] == pytest.approx(result.metrics["test/loss"], abs=1e-4)
