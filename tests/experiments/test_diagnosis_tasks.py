import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import rankdata
from torch_geometric.data import Data

from qufg_lightning.datamodules import PyGData
from qufg_lightning.experiments.diagnosis import diagnose
from tests.tables import CLUB

NODES = torch.arange(400)
WAVE = torch.sin(NODES * math.pi / 50).double()


def make_ring_data(y):
    edge_index = torch.stack([NODES, NODES.roll(1)])
    return PyGData(Data(torch.rand(400, 2, generator=torch.Generator().manual_seed(0)), edge_index, y=y))


@pytest.mark.parametrize(
    ("y", "trend"),
    [
        ((9 * WAVE).exp(), "smooth"),
        (WAVE / 9 + NODES % 2, "rough"),
        (torch.rand(400, 3, generator=torch.Generator().manual_seed(1)), "neither"),
        (torch.stack([WAVE > 0, WAVE > 0.5], 1), "smooth"),
    ],
)
def test_label_trend_of_columns(y, trend):
    assert diagnose(make_ring_data(y)).graphs["edges"][1].label_trend == trend


def test_rank_correlation_matches_numpy_and_ignores_test_targets():
    data = make_ring_data(WAVE + torch.rand(400))
    y, is_visible = data.data.y[:, 0], ~data.masks.test
    ranks = rankdata(y.where(is_visible, math.nan), nan_policy="omit")
    edges = data.data.edge_index[:, is_visible[data.data.edge_index].all(0)]
    diagnosis = diagnose(data)
    assert diagnosis.graphs["edges"][0].rank_correlation == pytest.approx(np.corrcoef(ranks[edges])[0, 1])
    changed = diagnose(make_ring_data(y.where(is_visible, 1e6)))
    assert changed.graphs["edges"][0].rank_correlation == diagnosis.graphs["edges"][0].rank_correlation
    assert torch.equal(changed.graphs["edges"][1].labels.bands, diagnosis.graphs["edges"][1].labels.bands)


@pytest.mark.parametrize(
    ("files", "options", "caption", "columns"),
    [
        ("houses/neighbours houses/houses", ["label_column=[price, rent]"], "<h2>Targets", ["area", "age"]),
        ("articles/links articles/articles", ["label_column=topics", "label_separator=;"], "<h2>Labels", []),
        ("trade/sales trade/firms", ["label_column=role", "time_column=registered"], "Directed edges", []),
    ],
)
def test_commands_on_each_task(qufg, files, options, caption, columns):
    edges, nodes = (CLUB.parent / f"{name}.csv" for name in files.split())
    arguments = [f"--data.{option}" for option in (f"edges={edges}", f"nodes={nodes}", *options)]
    qufg("inspect", *arguments, "--output=page.html")
    assert caption in Path("page.html").read_text(encoding="utf-8")
    qufg("denoise", *arguments, "--output=clean.csv")
    names = set(pd.read_csv("clean.csv"))
    assert names >= {"id", *columns}
    assert names.isdisjoint({"price", "rent", "topics", "role", "registered"})
