import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from qufg_lightning.cli import COMMANDS
from qufg_lightning.config.options import Options
from tests.runs import ENTROPY_QUFG, TOY, read_saved_metrics, run_fit


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_help_does_not_import_torch():
    process = run_python("-X", "importtime", "-m", "qufg_lightning", "--help")
    assert all(command in process.stdout for command in COMMANDS)
    assert "torch" not in process.stderr


def test_default_fit_runs_offline(qufg):
    assert read_saved_metrics(qufg("fit", "--trainer.max_epochs=40"))["test/accuracy"] > 0.9


def test_configs_stack_and_options_override():
    Path("overlay.yaml").write_text(yaml.safe_dump({"model": {"init_args": {"learning_rate": 0.3}}}))
    options = Options(["--config", "cora/gcn", "--config", "overlay.yaml", "--model.network.dropout", "0.1"])
    model = options.settings["model"]["init_args"]
    assert model["network"]["class_path"] == "qufg_lightning.networks.GCN"
    assert (model["learning_rate"], model["network"]["init_args"]["dropout"]) == (0.3, 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config=cora/qfug"], "cora/qufg"),
        (["--config=broken.yaml"], "broken.yaml is not valid YAML"),
        (["--model.learning_rat=1"], "learning_rat"),
        (["--model.learning_rate=fast"], "learning_rate"),
        (["--model.network=no_such_module.Net"], "no_such_module"),
        ([*ENTROPY_QUFG, "--model.network.framelet.bank.alpha=1.5"], "alpha must be in (0, 1], got 1.5"),
        ([*ENTROPY_QUFG, "--model.network.framelet.dilation=0.5"], "dilation must exceed 1, got 0.5"),
        (["--model.learning_rate=1e30"], "Try a lower learning_rate"),
        (["--data.split=RatioSplit", "--data.split.train=0.9"], "would be empty"),
        (["--data.noise=[{class_path: Gaussian, init_args: {std: -1}}]"], "std must be"),
        (["--data.split.seed=3"], "name a kind of Split before its options"),
        (["--data.noise=BinaryFlip"], "as in --data.noise+=BinaryFlip"),
        (["--data=PlanetoidData"], "ind.cora.x"),
        (["--seed_everything=-1"], "seed_everything must be at least 0"),
        (["--ckpt_path=."], "is a directory"),
        (["--data=tests.toy_typed.ToyTypedData", "--data.target=author"], "author nodes have no features"),
        (["--trainer.devices=0"], "devices"),
        (["--trainer.default_root_dir=broken.yaml"], "broken.yaml"),
        (["--ckpt_path=missing.ckpt"], "missing.ckpt does not exist"),
        (["--ckpt_path=broken.yaml"], "damaged"),
    ],
)
def test_invalid_input_gives_message_without_traceback(qufg, options, message):
    Path("broken.yaml").write_text("model: [")
    cli_output = qufg("fit", *TOY, *options, status=2)
    assert message in cli_output.partition("qufg fit: error: ")[2]
    assert "Traceback" not in cli_output


def test_scoring_requires_checkpoint(qufg):
    assert "--ckpt_path" in qufg("test", *TOY, status=2)


@pytest.mark.slow
def test_new_process_reproduces_scores():
    result = run_fit("--model.network=QUFG", "--data.split=RatioSplit", "--seed_everything=3")
    process = run_python("-m", "qufg_lightning", "test", f"--ckpt_path={result.folder / 'best.ckpt'}", *TOY)
    expected = {name: value for name, value in result.metrics.items() if name.startswith("test/")}
    assert read_saved_metrics(process.stdout) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "qufg_lightning", "fit", "--trainer.max_epochs=2"],
        ["-m", "qufg_lightning", "fit", "--model.network=LabelPropagation"],
        ["-c", "from qufg_lightning.experiments import Run; Run(['--trainer.max_epochs=2']).fit()"],
    ],
)
def test_run_prints_no_library_warning(arguments):
    stderr = run_python(*arguments).stderr
    assert [
        line for line in stderr.splitlines() if line and not re.search("epoch|^Task|^Direction", line)
    ] == []


@pytest.mark.slow
def test_interrupt_during_imports_gives_no_traceback():
    process = subprocess.Popen(
        [sys.executable, "-X", "importtime", "-m", "qufg_lightning", "fit"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    next(line for line in process.stderr if "torch" in line)
    process.send_signal(signal.SIGINT)
    stderr = process.stderr.read()
    assert process.wait() == 130
    assert stderr.endswith("qufg fit: interrupted\n")
    assert "Traceback" not in stderr
