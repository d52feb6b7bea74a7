"""Damage to the stored files of studies and comparisons."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from qufg_lightning.errors import DamagedFileError
from qufg_lightning.experiments.tuning.journal import ChecksumJournalBackend
from tests.experiments.studies import LEARNING_RATE, read_trials, write_study
from tests.experiments.test_comparison import list_trained_runs, read_results, write_experiment

ROOT = Path(__file__).parents[2]
RELEASE = ROOT / "tests/stored/0.2.0"


def zero_middle_bytes(content):
    index = len(content) // 2
    return content[:index] + bytes(16) + content[index + 16 :]


def zero_last_bytes(content):
    return content[:-16] + bytes(16)


def change_score_digit(content):
    index = re.search(rb'("values":\[|"val/loss": )\d\.', content).end()
    return content[:index] + (b"2" if content[index : index + 1] == b"1" else b"1") + content[index + 1 :]


every_damage = pytest.mark.parametrize("damage", [zero_middle_bytes, zero_last_bytes, change_score_digit])


def assert_damage_reported(qufg, command, path, damage):
    """Apply `damage` to `path`, check that `command` reports it and preserves it, and return the output."""
    path.write_bytes(content := damage(path.read_bytes()))
    output = qufg(*command, status=2)
    assert output.count(f"{path} is damaged") == 1 and path.read_bytes() == content
    return output


@every_damage
def test_damaged_journal(qufg, damage):
    command, path = ["tune", write_study(), "--output", "out"], Path("out/study.journal")
    qufg(*command)
    expected = read_trials().drop(columns="seconds")
    line_number = int(re.search(r"in line (\d+)", assert_damage_reported(qufg, command, path, damage))[1])
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[: line_number - 1]))
    qufg(*command)
    pd.testing.assert_frame_equal(read_trials().drop(columns="seconds"), expected)


def test_journal_detects_each_changed_digit():
    path, lock_path = Path("study.journal"), Path("lock")
    ChecksumJournalBackend(path, lock_path).append_logs([{"op_code": 6, "values": [0.25]}] * 2)
    content = path.read_bytes()
    for match in re.finditer(rb"\d", content):
        path.write_bytes(content[: match.start()] + bytes([match[0][0] ^ 1]) + content[match.end() :])
        with pytest.raises(DamagedFileError):
            ChecksumJournalBackend(path, lock_path).read_logs(0)


@every_damage
def test_damaged_journal_without_checksums(qufg, damage):
    shutil.copytree(ROOT / "examples/club", "examples/club")
    shutil.copytree(RELEASE / "study", "out")
    command = ["tune", RELEASE / "study.yaml", "--output", "out"]
    path = Path("out/study.journal")
    path.write_bytes(content := damage(path.read_bytes()))
    assert f"{path} is damaged" in qufg(*command, status=2) and path.read_bytes().startswith(content)


@pytest.mark.parametrize(
    "damage", [lambda content: bytes(16) + content[16:], lambda content: content[:-4096]]
)
def test_damaged_sqlite_database(qufg, damage):
    command = ["tune", write_study(trials=1), "--storage", "sqlite:///studies.db"]
    qufg(*command)
    assert_damage_reported(qufg, command, Path("studies.db"), damage)


@every_damage
def test_damaged_comparison_outcome(qufg, damage):
    command = ["compare", write_experiment(seeds=1), "--output", "out"]
    qufg(*command)
    expected, path = read_results(), next(Path("out").rglob("outcome.json"))
    assert_damage_reported(qufg, command, path, damage)
    path.unlink()
    qufg(*command)
    assert len(list_trained_runs()) == 3
    pd.testing.assert_frame_equal(read_results(), expected)


def test_damaged_outcome_preserves_study_summary(qufg):
    command = ["tune", write_study(trials=1, test_seeds=1), "--output", "out", "--test", "true"]
    qufg(*command)
    assert_damage_reported(qufg, command, next(Path("out").rglob("outcome.json")), change_score_digit)
    assert Path("out/best.json").exists()


def test_damaged_journal_preserves_comparison_results(qufg):
    tuning = {"trials": 1, "space": {LEARNING_RATE: {"low": 0.01, "high": 0.5}}}
    experiment = write_experiment(seeds=1, tuning=tuning, models={"MLP": "cora/mlp"})
    command = ["compare", experiment, "--output", "out"]
    qufg(*command)
    assert_damage_reported(qufg, command, next(Path("out").rglob("study.journal")), zero_middle_bytes)
    assert list(read_results()["status"]) == ["complete"]
