import math
from functools import partial

import numpy as np
import torch
from matplotlib.image import imread

from qufg_lightning.reports.paper_figures import band_operators, modulation_figure, write_paper_figures
from qufg_lightning.spectral import Entropy, ExactFramelet, Laplacian
from tests.dense import assert_equal, build_band_matrices, make_random_edges


def test_modulation_figure_plots_bank_responses():
    (axes,) = modulation_figure({"one": Entropy(0.5)}).axes
    frequency, middle_response = axes.lines[1].get_data()
    np.testing.assert_allclose(
        np.square(middle_response), 2 * frequency / math.pi * (1 - frequency / math.pi), atol=1e-12
    )
    assert [line.get_label() for line in axes.lines] == ["$g_0$", "$g_1$", "$g_2$"]


def test_band_operators_match_equations_5_to_7():
    edges = make_random_edges(0)
    operators = band_operators(partial(ExactFramelet, Entropy(1.0)), 2, Laplacian(*edges))
    one_level, two_levels = (build_band_matrices(edges, Entropy(1.0), scales) for scales in ([1], [1, 0.5]))
    assert_equal(operators, torch.stack([one_level, two_levels[[0, 3, 4]]], dim=1), 1e-6)


def test_write_paper_figures(tmp_path):
    write_paper_figures(tmp_path / "new")
    for name in ("figure1.png", "figure2.png"):
        assert imread(tmp_path / "new" / name).std() > 0.05
