"""The recipes in docs/tables.md train and predict, and the published tables load without editing."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from qufg_lightning.cli.data_arguments import build_data_module
from tests.runs import read_saved_metrics
from tests.test_docs import ROOT, list_code_blocks


@pytest.mark.parametrize(
    ("example", "metric", "minimum"),
    [
        ("houses", "r2", 0.7),
        ("articles", "average_precision", 0.75),
        ("accounts", "balanced_accuracy", 0.6),
        ("trade", "accuracy", 0.6),
    ],
)
@pytest.mark.parametrize("is_complete", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_recipe_trains_and_predicts(qufg, example, metric, minimum, is_complete):
    (source,) = [source for _, source in list_code_blocks("tables.md") if f"examples/{example}/" in source]
    tokens = shlex.split(source.replace("\\\n", ""))[1:]
    arguments = [ROOT / token if token.startswith("examples/") else token for token in tokens]
    metrics = read_saved_metrics(qufg(*arguments, *([] if is_complete else ["--trainer.max_epochs=2"])))
    assert metrics[f"test/{metric}"] > (minimum if is_complete else float("-inf"))
    (checkpoint,) = Path("logs").rglob("best.ckpt")
    qufg("predict", f"--ckpt_path={checkpoint}")
    predictions, nodes = pd.read_csv("predictions.csv"), pd.read_csv(arguments[4])
    assert predictions["id"].equals(nodes["id"])
    assert set(predictions["split"].dropna()) == {"train", "val", "test"}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("directory", "options", "expected"),
    [
        ("counties", "label_column=margin", ("regression", 1, 6, False)),
        ("humloc", "label_column=label*", ("multilabel", 14, 32, True)),
        ("reddit", "label_column=flagged", ("classification", 2, 64, False)),
        ("telegram", "label_column=group", ("classification", 4, 256, True)),
        (
            "wiki_chameleon",
            "edges={}/chameleon_edges.csv nodes={}/chameleon_target.csv features={}/chameleon.json "
            "task=regression",
            ("regression", 1, 3132, True),
        ),
    ],
)
def test_published_tables_load(directory, options, expected):
    tokens = f"edges={{}}/edges.csv nodes={{}}/nodes.csv {options}".replace("{}", f"tables/{directory}")
    data = build_data_module([f"--data.{token}" for token in tokens.split()], "inspect")
    assert (data.task_name, data.num_classes, data.num_features, data.is_directed) == expected
    data.masks.validate()
