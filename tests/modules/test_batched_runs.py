"""End-to-end runs on mini-batches in one process, also when they are killed or the disk is full."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from qufg_lightning.experiments import Run
from qufg_lightning.modules.checkpoints import read_checkpoint
from qufg_lightning.networks import band_cache
from tests.batched import FORMS

BATCHED = ["nodes", "meta-paths", "graphs"]
KILLED_RUN_SCRIPT = """
import os, signal, sys
from pathlib import Path
from qufg_lightning.cli import main
from qufg_lightning.networks import band_cache

band_cache.BLOCK_BYTES = 20_000
suffix, replace, calls = sys.argv[1], Path.replace, []

def kill_during_second_write(temporary_path, path):
    calls.append(path.suffix)
    if calls.count(suffix) == 2:
        os.truncate(temporary_path, temporary_path.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(temporary_path, path)

Path.replace = kill_during_second_write
main(sys.argv[2:])
"""


def run_form_fit(form, *options, epochs=3):
    return Run([*FORMS[form], "--trainer.max_epochs", str(epochs), *map(str, options)]).fit(figures=False)


def read_last_weights(result):
    state = read_checkpoint(result.folder / "last.ckpt")["state_dict"]
    return {name: value for name, value in state.items() if torch.is_tensor(value)}


@pytest.mark.parametrize("form", BATCHED)
def test_scores_are_independent_of_batch_size(form):
    result = run_form_fit(form, "--model.monitor", "val/loss", epochs=15)
    assert result.metrics["test/accuracy"] >= 0.75
    for size in ("1", "1000"):
        options = [*FORMS[form], "--ckpt_path", str(result.folder / "best.ckpt"), "--data.batch_size", size]
        scores = Run(options).evaluate("test").metrics
        assert scores == pytest.approx({name: result.metrics[name] for name in scores}, abs=1e-5)
    assert ("test/knn_macro_f1" in scores) == (form == "meta-paths")


@pytest.mark.parametrize("form", ["nodes", "graphs"])
def test_resume_equals_uninterrupted_run(form):
    dropout = ("--model.network.dropout", 0.3)
    resumed = run_form_fit(
        form, *dropout, "--ckpt_path", run_form_fit(form, *dropout, epochs=2).folder / "last.ckpt", epochs=4
    )
    torch.testing.assert_close(
        read_last_weights(resumed), read_last_weights(run_form_fit(form, *dropout, epochs=4))
    )


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
@pytest.mark.parametrize("form", ["nodes", "graphs"])
def test_other_precisions_match_single_precision(form, precision):
    loss = run_form_fit(form, "--trainer.precision", precision, epochs=1).metrics["val/loss"]
    assert loss == pytest.approx(run_form_fit(form, epochs=1).metrics["val/loss"], abs=0.1)


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("full", ["--data.batch_size", 8], "QUFG runs on the whole graph at once"),
        ("full", ["--model.network", "GraphGIN"], "GraphGIN classifies whole graphs"),
        ("full", ["--model", "GraphClassifier"], "use NodeClassifier"),
        ("graphs", ["--model", "NodeClassifier"], "use GraphClassifier"),
        ("graphs", ["--model.network", "GCN"], "pools the nodes"),
        ("graphs", ["--data.batch_size", 0], "batch_size must be at least 1"),
    ],
)
def test_incompatible_components_are_rejected(qufg, form, options, message):
    assert message in qufg("fit", *FORMS[form], *options, status=2)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(("suffix", "expected_text"), [(".bin", "QUFG_CACHE"), (".ckpt", "best.ckpt")])
def test_full_disk_gives_error_and_leaves_no_file(qufg, tmp_path, monkeypatch, suffix, expected_text):
    def open_on_full_disk(path, *args, original_open=Path.open, **kwargs):
        return original_open(Path("/dev/full") if path.suffix == suffix else path, *args, **kwargs)

    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    monkeypatch.setattr(Path, "open", open_on_full_disk)
    cli_output = qufg("fit", *FORMS["nodes"], status=2)
    assert "No space left on device" in cli_output
    assert expected_text in cli_output
    assert not list(tmp_path.rglob(f"*{suffix}"))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".bin", ".ckpt"])
def test_resume_after_kill_during_write(tmp_path, monkeypatch, suffix):
    expected = read_last_weights(run_form_fit("nodes", "--trainer.default_root_dir", "uninterrupted"))
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(band_cache, "BLOCK_BYTES", 20_000)
    command = [
        sys.executable,
        "-c",
        KILLED_RUN_SCRIPT,
        suffix,
        "fit",
        *FORMS["nodes"],
        "--trainer.max_epochs",
        "3",
    ]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    directory = Path("cache" if suffix == ".bin" else "logs")
    partial_file, complete_file = sorted(directory.rglob(f"*{suffix}"))
    assert partial_file.name.startswith(".partial")
    modification_time = complete_file.stat().st_mtime_ns

    resumed = (
        run_form_fit("nodes") if suffix == ".bin" else run_form_fit("nodes", "--ckpt_path", complete_file)
    )
    torch.testing.assert_close(read_last_weights(resumed), expected)
    assert complete_file.stat().st_mtime_ns == modification_time
    assert not list(Path("cache").rglob(".partial*"))


@pytest.mark.cuda
@pytest.mark.parametrize("form", BATCHED)
def test_cuda_scores_match_cpu(form):
    result = run_form_fit(form, "--trainer.accelerator", "cpu")
    options = ["--ckpt_path", str(result.folder / "best.ckpt"), "--trainer.accelerator", "cuda"]
    scores = Run([*FORMS[form], *options]).evaluate("test").metrics
    assert scores == pytest.approx({name: result.metrics[name] for name in scores}, abs=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("form", BATCHED)
def test_cuda_trains_in_each_precision(form, precision):
    options = [
        "--trainer.accelerator",
        "cuda",
        "--trainer.precision",
        precision,
        "--model.monitor",
        "val/loss",
    ]
    assert run_form_fit(form, *options, epochs=15).metrics["test/accuracy"] >= 0.65
