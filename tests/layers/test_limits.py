from types import SimpleNamespace

import psutil
import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.layers import Projection, QUFGConv, SemanticAttention
from qufg_lightning.spectral import (
    ChebyshevFramelet,
    Entropy,
    ExactFramelet,
    Haar,
    Laplacian,
    Quadratic,
    compute_chebyshev_terms,
    series,
)
from tests.dense import make_random_edges

NUM_NODES = 4096


@pytest.mark.parametrize(
    ("constructor", "message"),
    [
        (lambda: ExactFramelet(Haar(), 33), "num_levels must be at most 32, got 33"),
        (lambda: ChebyshevFramelet(Haar(), 10**6), "num_levels must be at most 32"),
        (lambda: ChebyshevFramelet(Haar(), degree=10**9), "degree must be at most 1024"),
        (lambda: ChebyshevFramelet(Haar(), 5, degree=205), r"degree \* num_levels .* 1024, got 1025"),
        (lambda: ChebyshevFramelet(Entropy(), 32), "no degree up to 32 meets"),
        (lambda: ExactFramelet(Haar(), 3, 1e200, "zoom"), r"2 \*\* 64, got 1e\+200"),
        (lambda: series.project_function(torch.cos, 10**6), "degree must be at most 2048"),
        (lambda: Projection(4, 65537), "output channels must be at most 65536"),
        (lambda: QUFGConv(4, 10**9), "output channels must be at most 65536"),
        (lambda: SemanticAttention(4, 10**9), "attention_channels must be at most 65536"),
        (lambda: Projection(10**12, 16), "parameters.* GiB"),
        (lambda: SemanticAttention(10**12, 16), "parameters.* GiB"),
        (lambda: QUFGConv(4, 3, gains="node", num_nodes=10**13), "parameters.* GiB.* num_nodes"),
        (lambda: QUFGConv(4, 3, gains="node", num_nodes=-1), "num_nodes"),
    ],
)
def test_size_above_limit_raises(constructor, message):
    with pytest.raises(InputError, match=message):
        constructor()


@pytest.mark.parametrize("level_order", ["qufg", "zoom"])
def test_sizes_at_limit_give_finite_output(level_order):
    framelet = ChebyshevFramelet(Haar(), 32, 4.0, 32, level_order)
    layer = QUFGConv(2, 2, framelet, shrinkage=None)
    assert layer(torch.randn(20, 2), Laplacian(*make_random_edges(0))).isfinite().all()
    responses = ExactFramelet(Haar(), 2, 2.0**64, level_order).compute_responses(torch.linspace(0, 3, 5))
    assert responses.isfinite().all()


@pytest.mark.parametrize(
    ("operation", "description"),
    [
        (lambda x, operator: compute_chebyshev_terms(x, operator, 1000), "terms"),
        (lambda x, operator: ChebyshevFramelet(Haar(), degree=200).decompose(x, operator), "terms"),
        (lambda x, operator: ChebyshevFramelet(Quadratic(), 32, degree=1).decompose(x, operator), "bands"),
        (lambda x, operator: ExactFramelet(Quadratic(), 32).decompose(x, operator), "bands"),
        (
            lambda x, operator: ChebyshevFramelet(Haar(), 1, degree=400).reconstruct(
                x.expand(2, -1, -1), operator
            ),
            "terms",
        ),
        (lambda x, operator: QUFGConv(64, 64, ChebyshevFramelet(Haar(), degree=20))(x, operator), "terms"),
        (lambda x, operator: Projection(64, 20_000)(x), "activations"),
        (lambda x, operator: SemanticAttention(64, 20_000)(x[None]), "attention keys"),
    ],
)
def test_allocation_above_available_memory_raises(operation, description, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**26))
    with pytest.raises(InputError, match=f"{description}.* GiB.* Reduce"):
        operation(torch.ones(NUM_NODES, 64), Laplacian(*make_random_edges(0, NUM_NODES)))


def test_small_layer_skips_memory_query(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: pytest.fail("the available memory was queried"))
    QUFGConv(64, 16)(torch.ones(NUM_NODES, 64), Laplacian(*make_random_edges(0, NUM_NODES))).sum().backward()
