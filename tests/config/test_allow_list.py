import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

from qufg_lightning.experiments import Run
from tests.runs import ENTROPY_QUFG

KARATE = ["--data=PyGData", "--data.dataset={class_path: torch_geometric.datasets.KarateClub}"]
UNTRUSTED_CLASS = "untrusted_bank.Bank"
BANK = "model.init_args.network.init_args.framelet.init_args.bank"


@pytest.fixture
def edit_checkpoint(tmp_path, monkeypatch):
    """Save a checkpoint with one setting replaced. The module `untrusted_bank` can be imported."""
    Path("untrusted_bank.py").write_text(
        "from qufg_lightning.spectral import Linear\nclass Bank(Linear): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    options = [*ENTROPY_QUFG, "--data.split=RatioSplit", "--trainer.max_epochs=1"]
    result = Run([*KARATE, *options]).fit(figures=False)

    def save_edited(dotted_key, value):
        checkpoint = torch.load(result.folder / "best.ckpt", weights_only=True)
        config = parent = json.loads(checkpoint["qufg_config"])
        *parents, key = dotted_key.split(".")
        for name in parents:
            parent = parent[name]
        parent[key] = value
        torch.save(checkpoint | {"qufg_config": json.dumps(config)}, "edited.ckpt")
        return "--ckpt_path=edited.ckpt"

    yield save_edited
    sys.modules.pop("untrusted_bank", None)


def test_untrusted_class_is_never_imported(qufg, edit_checkpoint):
    Path("bank.yaml").write_text(f"class_path: {UNTRUSTED_CLASS}")
    for key, value in [
        (BANK, {"class_path": UNTRUSTED_CLASS}),
        (BANK, UNTRUSTED_CLASS),
        (BANK, "bank.yaml"),
        (BANK, json.dumps({"class_path": UNTRUSTED_CLASS})),
        (BANK, {"class_path": "qufg_lightning.spectral.banks.nn.Identity"}),
        ("model.class_path", UNTRUSTED_CLASS),
        (
            "model.init_args.network",
            {"class_path": "qufg_lightning.networks.UFG", "init_args": {"framelet": UNTRUSTED_CLASS}},
        ),
        ("data.init_args.noise", [UNTRUSTED_CLASS]),
        ("data.init_args.dataset", UNTRUSTED_CLASS),
        ("data.init_args.dataset.init_args", {"transform": UNTRUSTED_CLASS}),
        ("data.init_args.dataset.init_args", {"name": "../elsewhere"}),
        ("optimizer", {"class_path": UNTRUSTED_CLASS}),
        (
            "lr_scheduler",
            {"class_path": "torch.optim.lr_scheduler.LambdaLR", "init_args": {"lr_lambda": UNTRUSTED_CLASS}},
        ),
        ("trainer.callbacks", [{"class_path": UNTRUSTED_CLASS}]),
    ]:
        assert "--trust_code" in qufg("fit", edit_checkpoint(key, value), status=2), key
        assert "untrusted_bank" not in sys.modules, key


def test_unlisted_class_loads_with_trust_code_or_explicit_option(qufg, edit_checkpoint):
    checkpoint = edit_checkpoint(BANK, {"class_path": UNTRUSTED_CLASS})
    qufg("test", checkpoint, "--trust_code=false", status=2)
    for permission in ("--trust_code", f"--model.network.framelet.bank={UNTRUSTED_CLASS}"):
        assert "test/accuracy" in qufg("test", checkpoint, permission)


def test_checkpoint_cannot_set_output_directory(qufg, edit_checkpoint):
    assert "test/accuracy" in qufg("test", edit_checkpoint("trainer.default_root_dir", "injected"))
    assert not Path("injected").exists()


def test_class_name_under_another_option_grants_no_trust(qufg, edit_checkpoint):
    checkpoint = edit_checkpoint(BANK, {"class_path": UNTRUSTED_CLASS})
    Path(UNTRUSTED_CLASS).mkdir()
    copied_checkpoint = shutil.copy("edited.ckpt", UNTRUSTED_CLASS)
    for options in (
        [f"--ckpt_path={copied_checkpoint}"],
        [checkpoint, f"--trainer.default_root_dir={UNTRUSTED_CLASS}"],
        [checkpoint, f"--data.target={UNTRUSTED_CLASS}"],
    ):
        assert "--trust_code" in qufg("test", *options, status=2), options
        assert "untrusted_bank" not in sys.modules, options
