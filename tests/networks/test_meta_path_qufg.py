import json
from functools import partial
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from qufg_lightning.datamodules import PyGData
from qufg_lightning.errors import InputError
from qufg_lightning.networks import HAN, MetaPathQUFG, MetaPathUFG
from qufg_lightning.spectral import Laplacian
from tests.toy import ToyData
from tests.toy_typed import ToyTypedData, make_toy_typed_graph

PATHS = AUTHOR_PATH, SUBJECT_PATH = ["paper-author-paper", "paper-subject-paper"]
FIT_ARGUMENTS = [
    "fit",
    "--data=tests.toy_typed.ToyTypedData",
    f"--data.meta_paths={PATHS}",
    "--trainer.max_epochs=4",
]
NETWORKS = {
    "default": MetaPathQUFG,
    "paper": partial(MetaPathQUFG, num_nodes=30, gains="node", shrinkage="soft", scale_views=False),
    "deep": partial(MetaPathUFG, num_layers=2, activation="elu", own_features=True, fusion="concat"),
    "han": HAN,
}


@pytest.mark.parametrize("fusion", ["attention", "weights", "concat"])
def test_network_matches_reference_on_materialized_graphs(fusion):
    graph = ToyTypedData(meta_paths=PATHS).train_graph.to("cpu", torch.float64)
    network = MetaPathQUFG(12, 3, PATHS, num_layers=2, activation="tanh", own_features=True, fusion=fusion)
    network.double().eval()
    views = []
    for name, (first, second) in zip(PATHS, network.branches, strict=True):
        edge_index, weight = graph.build_edges(name)
        laplacian = Laplacian(edge_index, 30, weight, lambda_max=1.0)
        views.append(second(first(graph.x, laplacian).tanh(), laplacian).tanh())
    views.append((graph.x @ network.own.weight + network.own.bias).tanh())
    views = [view / (view.square().mean(1, keepdim=True) + 1e-10).sqrt() for view in views]
    weights = torch.tensor([0.2, 0.3, 0.5]).double()
    if fusion == "weights":
        network.view_logits.data = weights.log() + 1
    if fusion == "attention":
        key, query = network.attention.key, network.attention.query
        weights = torch.stack([query(key(view).tanh()).mean() for view in views]).softmax(0)
    merged = torch.cat(views, 1) if fusion == "concat" else sum(map(torch.mul, weights, views))

    torch.testing.assert_close(network.embed(graph), merged)
    torch.testing.assert_close(network(graph), merged @ network.head.weight + network.head.bias)
    assert list(network.get_view_weights()) == [*PATHS, "own features"]
    if fusion != "concat":
        torch.testing.assert_close(torch.stack([*network.get_view_weights().values()]), weights)


def test_concat_view_weights_follow_head_weights():
    network = MetaPathQUFG(12, 3, PATHS, hidden_channels=4, fusion="concat")
    network.head.weight.data[:4], network.head.weight.data[4:] = 1, 2
    assert network.get_view_weights() == {AUTHOR_PATH: pytest.approx(0.2), SUBJECT_PATH: pytest.approx(0.8)}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_finite_with_isolated_nodes_and_empty_relation(name, binary):
    source = make_toy_typed_graph()
    source["paper"].x[-1] = 0  # the paper without authors
    source["about"].edge_index = torch.empty(2, 0, dtype=torch.long)
    graph = PyGData(source, meta_paths=PATHS, binary_paths=binary).train_graph
    network = NETWORKS[name](12, 3, PATHS)
    logits = network(graph)
    torch.nn.functional.cross_entropy(logits, source["paper"].y).backward()
    assert logits.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("network", [MetaPathQUFG, HAN])
def test_untyped_graph_has_one_view(network):
    data = ToyData()
    network = network(12, 3, data.meta_path_names)
    assert network(data.train_graph).shape == (30, 3)
    assert network.get_view_weights() == {"edges": 1}


def test_reordered_meta_paths_raise():
    with pytest.raises(
        InputError, match=f"built for the meta-paths {AUTHOR_PATH}, {SUBJECT_PATH}, in that order"
    ):
        MetaPathQUFG(12, 3, PATHS)(ToyTypedData(meta_paths=PATHS[::-1]).train_graph)


def test_attention_learns_informative_meta_path(qufg):
    qufg(
        *FIT_ARGUMENTS,
        "--model.network=MetaPathQUFG",
        "--data.size=300",
        "--model.monitor=val/loss",
        f"--data.meta_paths=[{AUTHOR_PATH}, paper-author-institute-author-paper]",
        "--trainer.max_epochs=25",
        "--model.learning_rate=0.03",
    )
    (metrics,) = Path("logs").rglob("metrics.json")
    events = EventAccumulator(str(metrics.parent)).Reload().Scalars(f"meta_path_weight/{AUTHOR_PATH}")
    assert len(events) == 25
    assert events[-1].value > 0.8
    scores = json.loads(metrics.read_text())
    assert min(scores[f"test/{name}_f1"] for name in ("macro", "micro", "knn_macro", "knn_micro")) > 0.8


@pytest.mark.parametrize(
    "network", ["MetaPathQUFG", "MetaPathUFG", "HAN", "DeepWalk", "Metapath2Vec", "HERec", "ESim"]
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_checkpoint_reproduces_fit_scores(qufg, network, device):
    qufg(
        *FIT_ARGUMENTS,
        f"--model.network={network}",
        f"--trainer.accelerator={device}",
        "--trainer.max_epochs=2",
    )
    (checkpoint,) = Path("logs").rglob("best.ckpt")
    qufg("test", "--ckpt_path", checkpoint, "--trust_code", "--trainer.default_root_dir=test_logs")
    fit_scores, test_scores = (
        json.loads(next(Path(d).rglob("metrics.json")).read_text()) for d in ("logs", "test_logs")
    )
    assert "test/knn_macro_f1" in test_scores
    assert test_scores == pytest.approx({name: fit_scores[name] for name in test_scores}, abs=1e-4)


@pytest.mark.parametrize("network", ["MetaPathQUFG", "AdaptiveQUFG", "PrecomputedQUFG"])
def test_checkpoint_rejects_reordered_meta_paths(qufg, network):
    qufg(*FIT_ARGUMENTS, f"--model.network={network}")
    (checkpoint,) = Path("logs").rglob("best.ckpt")
    swapped = f"--data.meta_paths={PATHS[::-1]}"
    assert "in that order" in qufg("test", "--ckpt_path", checkpoint, "--trust_code", swapped, status=2)
