"""The paper's figures 1 and 2: `python -m qufg_lightning.reports.paper_figures DIRECTORY`."""

import argparse
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from matplotlib.figure import Figure, SubFigure
from torch import Tensor

from qufg_lightning.spectral import (
    ChebyshevFramelet,
    Entropy,
    ExactFramelet,
    FilterBank,
    Framelet,
    GraphOperator,
    Laplacian,
    Sigmoid,
)


@torch.no_grad()
def modulation_figure(banks: Mapping[str, FilterBank]) -> Figure:
    """Plot the modulation functions of each filter bank on [0, pi].

    Args:
        banks: The filter banks, by panel title.

    Returns:
        A figure with one panel per bank.
    """
    frequency = torch.linspace(0, math.pi, 1001, dtype=torch.float64)
    figure = Figure(figsize=(2.7 * len(banks), 2.9), layout="constrained")
    panels = figure.subplots(1, len(banks), sharey=True, squeeze=False)[0]
    for axes, (title, bank) in zip(panels, banks.items(), strict=True):
        for index, response in enumerate(bank(frequency).numpy()):
            axes.plot(frequency.numpy(), response, ("-", "--", "-.")[index % 3], label=f"$g_{index}$")
        axes.set(title=title, xlabel=r"frequency $\xi$", xlim=(0, math.pi))
        axes.set_xticks([0, math.pi / 2, math.pi], ["0", r"$\pi/2$", r"$\pi$"])
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=4, frameon=False, columnspacing=1)
    panels[0].set_ylabel("response")
    return figure


@torch.no_grad()
def band_operators(
    make_framelet: Callable[[int], Framelet], num_levels: int, operator: GraphOperator
) -> Tensor:
    """Compute the dense band operators of the paper's equations 5 to 7.

    Args:
        make_framelet: Builds a framelet from a number of levels. It is called once per level, because a
            framelet returns only its last low-pass band.
        num_levels: The number of levels.
        operator: The graph operator.

    Returns:
        The matrices, `[K + 1, levels, nodes, nodes]`.
    """
    identity, levels = torch.eye(operator.num_nodes, dtype=torch.float64), []
    for level in range(num_levels):
        framelet = make_framelet(level + 1)
        bands = framelet.decompose(identity, operator)
        levels.append(torch.cat([bands[:1], bands[-framelet.bands_per_level :]]))
    return torch.stack(levels, dim=1)


def band_figure(operators: Mapping[str, Tensor]) -> Figure:
    """Plot band operators as heat maps.

    Args:
        operators: Results of `band_operators`, by title.

    Returns:
        A figure with one grid per entry, with a row per modulation function and a column per level.
    """
    figure = Figure(figsize=(5.6 * len(operators), 5.2), layout="constrained")
    color_limit = max(float(matrices.abs().max()) for matrices in operators.values())
    subfigures = figure.subfigures(1, len(operators), squeeze=False)[0]
    for subfigure, (title, matrices) in zip(subfigures, operators.items(), strict=True):
        subfigure.suptitle(title)
        _draw_heat_maps(subfigure, matrices, color_limit)
    return figure


def _draw_heat_maps(figure: SubFigure, matrices: Tensor, color_limit: float) -> None:
    grid = figure.subplots(len(matrices), matrices.shape[1], sharex=True, sharey=True, squeeze=False)
    for index, row in enumerate(grid):
        for level, axes in enumerate(row):
            image = axes.imshow(
                matrices[index, level].numpy(), cmap="RdBu_r", vmin=-color_limit, vmax=color_limit
            )
            axes.set(title=rf"$\mathcal{{W}}_{{{index},{level}}}$", xlabel="node", ylabel="node")
            axes.label_outer()
    figure.colorbar(image, ax=grid, shrink=0.6, label="entry")


def make_ring_laplacian() -> Laplacian:
    """Return the Laplacian of three 7-node rings whose first nodes form a triangle."""
    nodes = torch.arange(21).view(3, 7)
    rings = torch.stack([nodes, nodes.roll(1, dims=1)]).flatten(1)
    return Laplacian(torch.cat([rings, torch.stack([nodes[:, 0], nodes[:, 0].roll(1)])], dim=1), 21)


def write_paper_figures(output_directory: Path) -> None:
    """Write `figure1.png` and `figure2.png` to `output_directory`."""
    banks = {
        rf"{bank.__name__}, $\alpha$ = {alpha}": bank(alpha)
        for bank, alpha in ((Sigmoid, 10), (Sigmoid, 50), (Entropy, 0.5), (Entropy, 0.1))
    }
    factories: dict[str, Callable[[int], Framelet]] = {
        "Chebyshev polynomials of degree 2": partial(ChebyshevFramelet, Entropy(0.75), degree=2),
        "Exact": partial(ExactFramelet, Entropy(0.75)),
    }
    operators = {
        name: band_operators(factory, 3, make_ring_laplacian()) for name, factory in factories.items()
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    modulation_figure(banks).savefig(output_directory / "figure1.png", dpi=90)
    band_figure(operators).savefig(output_directory / "figure2.png", dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw the paper's figures 1 and 2.")
    parser.add_argument("output_directory", type=Path)
    write_paper_figures(parser.parse_args().output_directory)
