"""Properties that all noise classes must satisfy."""

import copy
from types import SimpleNamespace

import psutil
import pytest
import torch

from qufg_lightning import noise as noises
from qufg_lightning.errors import InputError
from qufg_lightning.utils.hashing import compute_digest
from tests.toy import ToyData, make_toy_graph
from tests.toy_typed import ToyTypedData, make_toy_typed_graph

NOISE_OPTIONS = {
    "AddEdges": {"rate": 0.3},
    "BinaryFlip": {"rate": 0.2},
    "Gaussian": {"std": 1.0},
    "HighFrequency": {"count": 5, "std": 1.0},
    "MissingFeatures": {"rate": 0.3},
    "PoisonedNodes": {"rate": 0.3},
    "RemoveEdges": {"rate": 0.3},
    "WrongLabels": {"rate": 0.5},
}
CHANGED_ATTRIBUTES = dict.fromkeys(NOISE_OPTIONS, "x") | {
    "AddEdges": "edges",
    "RemoveEdges": "edges",
    "WrongLabels": "y",
}
parametrize_noise = pytest.mark.parametrize("name", NOISE_OPTIONS)
parametrize_data_class = pytest.mark.parametrize("data_class", [ToyData, ToyTypedData])


def make_noise(name, **options):
    return getattr(noises, name)(**NOISE_OPTIONS[name] | options)


def compute_digests(graph):
    typed_edges = getattr(graph, "typed_edges", None)
    edges = (
        typed_edges.compute_fingerprint()
        if typed_edges
        else compute_digest(graph.edge_index, graph.edge_weight)
    )
    return {"x": compute_digest(graph.x), "y": compute_digest(graph.y), "edges": edges}


def test_all_noise_classes_are_covered():
    assert set(noises.__all__) == {*NOISE_OPTIONS, "Noise", "SuppliedEdges"}


@parametrize_noise
@parametrize_data_class
def test_noise_changes_one_attribute_of_copy(name, data_class):
    data = data_class().data
    before = compute_digests(copy.deepcopy(data))
    after = compute_digests(make_noise(name)(data))
    assert compute_digests(data) == before
    assert [key for key in before if before[key] != after[key]] == [CHANGED_ATTRIBUTES[name]]


@parametrize_noise
@parametrize_data_class
def test_noise_depends_only_on_seed_and_repeat(name, data_class):
    def sample_graph(model_seed, seed, repeat=0):
        torch.manual_seed(model_seed)
        state = torch.get_rng_state()
        graph = data_class(noise=[make_noise(name, seed=seed)], repeat=repeat).train_graph
        assert torch.equal(torch.get_rng_state(), state)
        return compute_digests(graph)

    assert (
        sample_graph(0, seed=7)
        == sample_graph(1, seed=7)
        != sample_graph(0, seed=8)
        == sample_graph(0, seed=7, repeat=1)
    )


@parametrize_noise
@parametrize_data_class
def test_zero_strength_is_identity(name, data_class):
    strength = "rate" if "rate" in NOISE_OPTIONS[name] else "std"
    noisy = data_class(noise=[make_noise(name, **{strength: 0})])
    assert compute_digests(noisy.train_graph) == compute_digests(data_class().train_graph)


@pytest.mark.parametrize("name", [name for name in NOISE_OPTIONS if name != "WrongLabels"])
@parametrize_data_class
def test_noise_test_only(name, data_class):
    test_only_data, noisy_data = (
        data_class(noise=[make_noise(name, test_only=flag)]) for flag in (True, False)
    )
    for loader in (test_only_data.train_dataloader(), test_only_data.val_dataloader()):
        assert compute_digests(next(iter(loader)).graph) == compute_digests(data_class().train_graph)
    assert compute_digests(next(iter(test_only_data.test_dataloader())).graph) == compute_digests(
        noisy_data.train_graph
    )


@parametrize_noise
def test_noise_preserves_float64(name):
    data = make_toy_graph()
    data.x = data.x.double()
    assert make_noise(name)(data).x.dtype == torch.float64


@parametrize_noise
def test_noise_rejects_hetero_data(name):
    with pytest.raises(InputError, match="noise list of a data module"):
        make_noise(name)(make_toy_typed_graph())


@parametrize_noise
@pytest.mark.parametrize("value", [-0.1, float("nan"), float("inf")])
def test_noise_rejects_invalid_strength(name, value):
    with pytest.raises(InputError, match=f"got {value}"):
        make_noise(name, **{"rate" if "rate" in NOISE_OPTIONS[name] else "std": value})


@pytest.mark.parametrize("name", sorted(NOISE_OPTIONS.keys() - {"RemoveEdges", "WrongLabels"}))
def test_noise_rejects_insufficient_memory(name, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    with pytest.raises(InputError, match="GiB of memory"):
        make_noise(name)(make_toy_graph())


# The generator seeds of release 0.2.0 for `seed=7`.
GENERATOR_SEEDS = {
    "AddEdges": 612816979249281849,
    "BinaryFlip": 353961562799993846,
    "Gaussian": 117492710437725700,
    "HighFrequency": 780606766646566813,
    "MissingFeatures": 60337072767248692,
    "PoisonedNodes": 462077843345082506,
    "RemoveEdges": 480085816490538565,
    "WrongLabels": 1105986704452963433,
}


def get_generator_seed(noise):
    noise.corrupt = lambda data, generator: generator.initial_seed()
    return noise(make_toy_graph())


@parametrize_noise
def test_generator_seed_is_independent_of_class_name(name):
    noise = make_noise(name, seed=7)
    noise.__class__ = type("Renamed", type(noise).__bases__, dict(vars(type(noise))))
    assert get_generator_seed(noise) == GENERATOR_SEEDS[name]


def test_subclass_is_seeded_by_its_class_name():
    class DropColumns(noises.Gaussian):
        pass

    assert get_generator_seed(DropColumns(1.0, seed=7)) == 740777548399947672
