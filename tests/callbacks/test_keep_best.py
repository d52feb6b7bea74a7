from pathlib import Path

import pytest
import pytorch_lightning as pl

from qufg_lightning.errors import InputError
from qufg_lightning.modules import KeepBest, Metric, NodeClassifier
from qufg_lightning.modules.checkpoints import read_checkpoint
from qufg_lightning.networks import GCN
from tests.runs import read_curve, run_fit
from tests.toy import ToyData

SCORES = [3.0, 2.0, 1.0, 4.0, 5.0, 6.0, 7.0, 8.0]


def fit_scripted_scores(directory, epochs, higher_is_better=False, monitor="val/error_rate", **fit_options):
    """Train under a plain Trainer with a metric that takes its values from `SCORES`."""

    class ScriptedClassifier(NodeClassifier):
        metrics = {  # noqa: RUF012
            "error_rate": Metric("error_rate", lambda *_: SCORES[trainer.current_epoch], higher_is_better)
        }

    callback = KeepBest(Path(directory))
    trainer = pl.Trainer(max_epochs=epochs, accelerator="cpu", logger=False, callbacks=[callback])
    trainer.fit(ScriptedClassifier(GCN(12, 3), monitor=monitor), ToyData(), **fit_options)
    return read_checkpoint(callback.best_model_path)


@pytest.mark.parametrize(("higher_is_better", "expected_epoch"), [(False, 2), (True, 4)])
def test_best_epoch_uses_metric_direction(higher_is_better, expected_epoch):
    assert fit_scripted_scores("run", 5, higher_is_better)["epoch"] == expected_epoch


def test_metric_without_a_direction_is_rejected():
    class ErrorRateClassifier(NodeClassifier):
        metrics = {"error_rate": lambda *_: 0.0}  # noqa: RUF012

    with pytest.raises(InputError, match="'error_rate' must declare its direction"):
        ErrorRateClassifier(GCN(12, 3))


@pytest.mark.parametrize("directory", ["run", "resumed"])
def test_resume_keeps_the_best_checkpoint(directory):
    fit_scripted_scores("run", 5)
    best = fit_scripted_scores(directory, 8, ckpt_path="run/last.ckpt")
    assert best["epoch"] == 2
    assert best["callbacks"]["KeepBest"]["best_score"] == 1.0


def test_resume_from_checkpoint_older_than_best():
    fit_scripted_scores("run", 1)
    Path("run/last.ckpt").rename("run/first.ckpt")
    fit_scripted_scores("run", 5, ckpt_path="run/first.ckpt")
    assert fit_scripted_scores("run", 2, ckpt_path="run/first.ckpt")["epoch"] == 2


def test_resume_with_another_monitor_discards_the_best_score():
    fit_scripted_scores("run", 5)
    assert fit_scripted_scores("resumed", 8, monitor="val/accuracy", ckpt_path="run/last.ckpt")["epoch"] >= 5


def test_tied_roc_auc_selects_the_lowest_loss():
    result = run_fit(
        "--model.network=GCN", "--model.monitor=val/roc_auc", "--model.learning_rate=0.05", epochs=60
    )
    scores, losses = (read_curve(result.folder, name) for name in ("val/roc_auc", "val/loss"))
    tied_epochs = [epoch for epoch, score in scores.items() if score == max(scores.values())]
    assert read_checkpoint(result.folder / "best.ckpt")["epoch"] == min(tied_epochs, key=losses.get)
    assert min(tied_epochs, key=losses.get) != tied_epochs[0]


def test_best_epoch_survives_repeated_resumption():
    options = ["--model.network=GCN", "--model.learning_rate=1", "--model.weight_decay=0"]
    first = result = run_fit(*options, epochs=30)
    assert read_checkpoint(first.folder / "best.ckpt")["epoch"] < 25
    for epochs in (31, 32, 32):
        result = run_fit(f"--ckpt_path={result.folder / 'last.ckpt'}", epochs=epochs)
        assert result.metrics == first.metrics


def test_fast_dev_run_is_scored():
    assert "test/accuracy" in run_fit("--trainer.fast_dev_run=true").metrics
