import json

import pytest

from qufg_lightning import networks
from qufg_lightning.config.arguments import flatten_settings
from qufg_lightning.config.options import Options

GCN = "qufg_lightning.networks.GCN"


def resolve_options(*arguments):
    return flatten_settings(Options(["--config", "cora/qufg", *arguments]).settings)


@pytest.mark.parametrize(
    "option", ["model.patience", "model.network.shrinkage", "model.network.init_args.framelet.degree"]
)
def test_null_at_any_depth(option):
    assert resolve_options(f"--{option}", "null") == resolve_options() | {
        option.replace(".init_args", ""): None
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ["--model.network", "GCN"],
        ["--model.init_args.network.class_path=qufg_lightning.networks.GCN"],
        ["--model.network", '{"class_path": "qufg_lightning.networks.GCN"}'],
        ["--config", json.dumps({"model": {"init_args": {"network": {"class_path": GCN}}}})],
    ],
)
def test_network_change_resets_defaults(arguments):
    settings = resolve_options(*arguments)
    assert settings["model.network"] == "qufg_lightning.networks.GCN"
    assert (settings["model.network.activation"], settings["model.network.hidden_channels"]) == ("relu", 16)
    assert settings["model.learning_rate"] == 0.01


def test_same_network_keeps_its_options():
    assert resolve_options("--model.network", "QUFG") == resolve_options()


def test_new_bank_resets_alpha_and_new_transform_keeps_bank():
    framelet = "model.network.framelet"
    assert resolve_options(f"--{framelet}.bank", "Sigmoid")[f"{framelet}.bank.alpha"] == 20
    assert resolve_options(f"--{framelet}", "ExactFramelet")[f"{framelet}.bank.alpha"] == 0.78


def test_mapping_equals_command_line():
    mapping = {"model.network.dropout": 0.25, "model.network": "GCN", "model.patience": None, "test": False}
    tokens = ["--model.network=GCN", "--model.network.dropout=0.25", "--model.patience=null", "--test=false"]
    assert resolve_options(mapping) == resolve_options(*tokens)
    assert Options([{"config": "cora/qufg"}]).with_overrides(mapping).settings["test"] is False


@pytest.mark.parametrize(
    "name", ["QUFG", "UFG", "MetaPathQUFG", "MetaPathUFG", "GraphQUFG", "PrecomputedQUFG"]
)
def test_framelet_option_changes_one_setting_of_the_default(name):
    settings = Options(["--model.network", name, "--model.network.framelet.degree", "5"]).settings
    actual = flatten_settings(settings["model"]["init_args"]["network"]["init_args"]["framelet"])
    default = getattr(networks, name).default_framelet
    assert actual["bank"].endswith(default.bank.__name__)
    assert actual.get("bank.alpha") == default.alpha
    for option, expected in (vars(default) | {"degree": 5}).items():
        assert option in ("bank", "alpha") or actual[option] == expected


@pytest.mark.parametrize(
    ("framelet", "expected"),
    [({"bank": {"init_args": {"alpha": 0.3}}}, 0.3), ({"bank": "Sigmoid"}, 20), ({"degree": 2}, 0.5)],
)
def test_config_changes_the_default_framelet(framelet, expected):
    network = {
        "class_path": "qufg_lightning.networks.QUFG",
        "init_args": {"framelet": {"init_args": framelet}},
    }
    settings = flatten_settings(
        Options([{"config": {"model": {"init_args": {"network": network}}}}]).settings
    )
    assert settings["model.network.framelet.bank.alpha"] == expected
    assert settings["model.network.framelet.dilation"] == 2.5
