"""`QUFGConv` under PyTorch's and PyG's tools, and with every form of input that PyG's layers take."""

import copy

import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import to_hetero
from torch_geometric.utils import to_torch_coo_tensor, to_torch_csc_tensor, to_torch_csr_tensor, to_undirected

from qufg_lightning.errors import InputError
from qufg_lightning.layers import QUFGConv, custom_ops
from qufg_lightning.spectral import ChebyshevFramelet, Entropy, ExactFramelet, Linear, MagneticLaplacian
from tests.dense import GRAPHS, assert_equal, make_random_edges, make_signal

LAYER_OPTIONS = {
    "default": lambda: {},
    "polynomial": lambda: {"shrinkage": None},
    "node_gains": lambda: {"gains": "node", "num_nodes": 20, "shrinkage": "hard", "cutoff": "full"},
    "learnable": lambda: {"framelet": ChebyshevFramelet(Entropy(learnable=True), degree=2)},
}
parametrize_options = pytest.mark.parametrize("options", LAYER_OPTIONS)


class SingleLayer(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def make_layer(options="default"):
    return QUFGConv(4, 3, sigma=0.3, **LAYER_OPTIONS[options]()).double()


def compute_output_and_gradients(module, x, *arguments):
    output = module(x, *arguments)
    return [output, *torch.autograd.grad(output.sin().sum(), [x, *module.parameters()])]


@parametrize_options
def test_compiled_layer_matches_eager(options):
    torch.compiler.reset()
    layer, (edge_index, _, weight) = make_layer(options), make_random_edges(0, weighted=True)
    inputs = make_signal(20, 4).requires_grad_(), edge_index, weight, torch.arange(20) // 12
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=options != "learnable")
    assert_equal(
        compute_output_and_gradients(compiled, *inputs), compute_output_and_gradients(layer, *inputs)
    )


@pytest.mark.slow
def test_inductor_matches_eager():
    torch.compiler.reset()
    layer, inputs = make_layer(), (make_signal(20, 4).requires_grad_(), make_random_edges(0).edge_index)
    actual = compute_output_and_gradients(torch.compile(layer, fullgraph=True), *inputs)
    assert_equal(actual, compute_output_and_gradients(layer, *inputs))


@pytest.mark.parametrize("options", ["default", "polynomial"])
def test_exported_layer_runs_on_another_graph(options):
    layer, dynamic = make_layer(options), torch.export.Dim.DYNAMIC
    example = make_signal(20, 4), make_random_edges(0).edge_index
    torch.export.save(
        torch.export.export(layer, example, dynamic_shapes=({0: dynamic}, {1: dynamic})), "a.pt2"
    )
    inputs = make_signal(31, 4), make_random_edges(1, 31, 70).edge_index
    assert_equal(torch.export.load("a.pt2").module()(*inputs), layer(*inputs))


def test_custom_operator_registration():
    x, coefficients, gains = (make_signal(*shape).requires_grad_() for shape in ((20, 3), (5, 3), (5, 20)))
    arguments = x, make_random_edges(0).edge_index, None, coefficients, gains, torch.tensor(0.1), "soft"
    assert set(torch.library.opcheck(custom_ops.filter_bands, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("options", ["default", "polynomial"])
def test_learned_weights_give_the_same_output(options):
    layer = make_layer(options)
    for edge_index, num_nodes, weight in GRAPHS.values():
        weight = torch.rand(edge_index.shape[1]).double() if weight is None else weight
        x = make_signal(num_nodes, 4).requires_grad_()
        actual = compute_output_and_gradients(layer, x, edge_index, weight.clone().requires_grad_())
        assert_equal(actual, compute_output_and_gradients(layer, x, edge_index, weight))


@parametrize_options
def test_edge_weight_gradcheck(options):
    layer, x, edge_index = make_layer(options), make_signal(20, 4), make_random_edges(0).edge_index
    weight = (torch.rand(edge_index.shape[1]).double() + 0.1).requires_grad_()
    assert torch.autograd.gradcheck(lambda weight: layer(x, edge_index, weight), weight, fast_mode=True)


def test_edge_mask_scales_messages():
    layer, x = make_layer(), make_signal(20, 4)
    edge_index = make_random_edges(0).edge_index
    expected = {1.0: layer(x, edge_index), 0.0: layer(x, edge_index[:, :0])}
    for value, output in expected.items():
        set_masks(layer, torch.full((edge_index.shape[1],), value), edge_index, apply_sigmoid=False)
        assert_equal(layer(x, edge_index), output)
        clear_masks(layer)
    assert_equal(layer(x, edge_index), expected[1.0])


def test_explainer_mask_is_limited_to_receptive_field():
    nodes = torch.arange(20)
    edge_index = to_undirected(torch.stack([nodes[:-1], nodes[1:]]))
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(QUFGConv(4, 3), GNNExplainer(epochs=5), "model", config, edge_mask_type="object")
    mask = explainer(torch.randn(20, 4), edge_index, index=0).edge_mask
    # The layer applies four sparse products, so its receptive field is four hops.
    assert mask[edge_index.amax(0) <= 1].all()
    assert not mask[edge_index.amax(0) > 4].any()


def test_to_hetero_with_lazy_width_sums_relations():
    edges = {("user", name, "user"): make_random_edges(seed).edge_index for seed, name in enumerate("ab")}
    model, x = to_hetero(SingleLayer(QUFGConv(-1, 3)), (["user"], list(edges))), torch.randn(20, 6)
    output = model({"user": x}, edges)["user"]
    assert_equal(output, sum(model.conv["__".join(key)](x, index) for key, index in edges.items()), 1e-5)


def test_lazy_layer_loads_a_state_dict():
    layer, x, edge_index = QUFGConv(-1, 3), torch.randn(20, 6), make_random_edges(0).edge_index
    other = copy.deepcopy(layer)
    expected = layer(x=x, edge_index=edge_index)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(other(x, edge_index), expected)
    assert layer.projection.weight.abs().max() <= (6 / 9) ** 0.5  # Xavier's bound


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("convert", [to_torch_coo_tensor, to_torch_csr_tensor, to_torch_csc_tensor])
def test_sparse_adjacency_matches_edge_list(convert):
    layer, x, (edge_index, _, weight) = make_layer(), make_signal(20, 4), make_random_edges(0, weighted=True)
    assert_equal(layer(x, convert(edge_index, weight, 20)), layer(x, edge_index, weight))


@pytest.mark.parametrize("options", ["default", "polynomial"])
def test_other_input_forms(options):
    layer, x, edge_index = make_layer(options), make_signal(2, 20, 4), make_random_edges(0).edge_index
    expected = torch.stack([layer(signal, edge_index) for signal in x])
    assert_equal(layer(x, edge_index), expected)
    assert_equal(layer(x[0].to_sparse(), EdgeIndex(edge_index)), expected[0])
    assert_equal(layer(x[0], edge_index.int()), expected[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda layer, x, edges: layer((x, x), edges), "bipartite"),
        (lambda layer, x, edges: layer(x[0], edges), r"got shape \[4\]"),
        (lambda layer, x, edges: layer(None, edges), "got NoneType"),
        (lambda layer, x, edges: layer(x, torch.eye(20)), r"of shape \[20, 20\]"),
        (lambda layer, x, edges: layer(x, torch.ones(20, 7).to_sparse()), r"got \[20, 7\]"),
        (lambda layer, x, edges: layer(x, edges, torch.ones(40, 2)), r"got shape \[40, 2\]"),
        (
            lambda _, x, edges: QUFGConv(4, 3, ExactFramelet(Linear()))(
                x, edges, torch.ones(40).requires_grad_()
            ),
            "use ChebyshevFramelet",
        ),
    ],
)
def test_unsupported_input_error_message(call, message):
    with pytest.raises(InputError, match=message):
        call(QUFGConv(4, 3), torch.randn(20, 4), make_random_edges(0).edge_index)


@pytest.mark.parametrize("directed", [False, True])
def test_second_derivatives(directed):
    layer, edge_index = QUFGConv(2, 2, sigma=0.3, directed=directed).double(), make_random_edges(0).edge_index
    graph = MagneticLaplacian(edge_index, 20) if directed else edge_index

    def compute_output(x, gains):
        return torch.func.functional_call(layer, {"gains": gains}, (x, graph))

    inputs = make_signal(20, 2).requires_grad_(), layer.gains
    assert torch.autograd.gradgradcheck(compute_output, inputs, fast_mode=True)
    recorded, plain = (
        torch.autograd.grad(compute_output(*inputs).sum(), inputs, create_graph=flag)
        for flag in (True, False)
    )
    assert_equal(recorded, plain)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_backward_pass_and_sparse_features_under_autocast():
    layer, x, edge_index = QUFGConv(4, 3), torch.randn(20, 4), make_random_edges(0).edge_index
    expected = torch.autograd.grad(layer(x, edge_index).sum(), layer.gains)
    with torch.autocast("cpu"):
        actual = torch.autograd.grad(layer(x.to_sparse_csr(), edge_index).sum(), layer.gains)
    assert_equal(actual, expected, 1e-4)


def test_zero_weight_without_a_reverse_edge_has_its_full_gradient():
    layer, x, edge_index = make_layer(), make_signal(3, 4), torch.tensor([[0, 1, 2], [1, 2, 0]])
    weights = [torch.tensor([first, 1, 2], dtype=torch.float64, requires_grad=True) for first in (0, 1e-12)]
    assert_equal(*(torch.autograd.grad(layer(x, edge_index, w).sum(), w) for w in weights), 1e-8)
