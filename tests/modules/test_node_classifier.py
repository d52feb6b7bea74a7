import copy
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.experiments import train_module
from qufg_lightning.modules import ClassificationTask, NodeClassifier
from qufg_lightning.networks import QUFG, TrainingDefaults
from qufg_lightning.spectral import ChebyshevFramelet, Entropy
from tests.toy import ToyData


def make_trainer(**options):
    no_output_options = {
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return pl.Trainer(accelerator="cpu", logger=False, **no_output_options, **options)


@pytest.mark.parametrize("clip", [None, 0.01])
def test_training_matches_plain_loop(clip):
    data, bank = ToyData(), Entropy(learnable=True)
    network = QUFG(12, 3, 30, framelet=ChebyshevFramelet(bank, degree=1), dropout=0.0)
    expected, graph, mask = copy.deepcopy(network), data.train_graph, data.masks.train
    alpha = expected.layers[0].framelet.bank.unconstrained
    decayed = [parameter for parameter in expected.parameters() if parameter is not alpha]
    optimizer = torch.optim.Adam([{"params": decayed, "weight_decay": 0.1}, {"params": [alpha]}], lr=0.02)
    for _ in range(5):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(expected(graph)[mask], data.data.y[mask]).backward()
        torch.nn.utils.clip_grad_norm_(expected.parameters(), clip or torch.inf)
        optimizer.step()
    model = NodeClassifier(network, learning_rate=0.02, weight_decay=0.1)
    make_trainer(max_epochs=5, gradient_clip_val=clip).fit(model, data)
    torch.testing.assert_close(list(network.parameters()), list(expected.parameters()))
    assert bank.alpha != 0.5


def test_checkpoint_round_trip_with_weights_only():
    data, trainer = ToyData(), make_trainer(max_epochs=3)
    model = NodeClassifier(QUFG(12, 3, 30))
    trainer.fit(model, data)
    trainer.save_checkpoint("model.ckpt")
    loaded = NodeClassifier.load_from_checkpoint("model.ckpt", network=QUFG(12, 3, 30), weights_only=True)
    assert trainer.test(loaded, data, verbose=False) == trainer.test(model, data, verbose=False)


def test_early_stopping_reads_metrics():
    early_stopping = pl.callbacks.EarlyStopping("val/loss", min_delta=100, patience=2)
    trainer = make_trainer(max_epochs=50, callbacks=[early_stopping])
    trainer.fit(NodeClassifier(QUFG(12, 3)), ToyData())
    assert trainer.current_epoch == 3


@pytest.mark.parametrize(
    "option", [{"learning_rate": 0}, {"weight_decay": -1}, {"monitor": "test/accuracy"}, {"patience": 0}]
)
def test_invalid_options_are_rejected(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} must"):
        NodeClassifier(QUFG(12, 3), **option)


def test_training_settings_precedence():
    network = torch.nn.Identity()
    model = NodeClassifier(network)
    assert (model.learning_rate, model.weight_decay, model.monitor) == (0.01, 5e-4, "val/loss")
    network.training_defaults = TrainingDefaults(0.3, 0.2, "val/roc_auc")
    model = NodeClassifier(network, weight_decay=0.0)
    assert (model.learning_rate, model.weight_decay, model.monitor) == (0.3, 0.0, "val/roc_auc")


def test_stored_metric_keys():
    assert list(NodeClassifier(QUFG(12, 3)).metrics) == [
        "loss",
        "accuracy",
        "macro_f1",
        "micro_f1",
        "roc_auc",
        "average_precision",
        "balanced_accuracy",
        "calibration_error",
    ]


def test_task_label_mask_excludes_rows_from_loss_and_metrics():
    class MaskedClassificationTask(ClassificationTask):
        def get_label_mask(self, targets):
            return targets >= 1

    data, model = ToyData(), NodeClassifier(QUFG(12, 3), task=MaskedClassificationTask()).eval()
    mask = data.masks.test & (data.data.y >= 1)
    expected = torch.nn.functional.cross_entropy(model(data.test_graph)[mask], data.data.y[mask]).item()
    assert model.compute_loss(next(iter(data.test_dataloader()))).item() == pytest.approx(expected)
    assert make_trainer().test(model, data, verbose=False)[0]["test/loss"] == pytest.approx(expected)


def test_train_module_leaves_best_weights_and_no_file():
    data, model = ToyData(), NodeClassifier(QUFG(12, 3), learning_rate=0.5)
    result = train_module(model, data, {"max_epochs": 20, "accelerator": "cpu"})
    assert (result.folder, list(Path().iterdir())) == (None, [])
    assert make_trainer().validate(model, data, verbose=False)[0].items() < result.metrics.items()
