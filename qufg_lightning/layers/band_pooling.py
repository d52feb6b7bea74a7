"""Graph-level pooling of framelet bands."""

from typing import Literal, get_args

import torch
from torch import Tensor, nn

from qufg_lightning.errors import validate_choice
from qufg_lightning.ops.sparse import promote_precision
from qufg_lightning.spectral import Framelet, GraphOperator

Pooling = Literal["sum", "energy"]


def sum_by_graph(x: Tensor, batch: Tensor, num_graphs: int) -> Tensor:
    """Sum `x` `[nodes, channels]` per graph into `[graphs, channels]`, in at least single precision."""
    x = promote_precision(x)
    return x.new_zeros(num_graphs, x.shape[1]).scatter_add_(0, batch[:, None].expand_as(x), x)


class BandPooling(nn.Module):
    """The framelet pooling of Zheng et al. (2021): the per-graph sum of each band's coefficients or squares.

    For a tight frame, the band energies of a channel sum to its squared norm.

    Args:
        framelet: The transform W.
        pooling: "sum" computes `sum_i (W_b x)_i` for each band b; "energy" computes `sum_i (W_b x)_i^2`.

    >>> from qufg_lightning.spectral import ChebyshevFramelet, Haar, Laplacian
    >>> pool, laplacian = BandPooling(ChebyshevFramelet(Haar())), Laplacian(torch.tensor([[0], [1]]), 3)
    >>> pool(torch.ones(3, 4), laplacian, torch.tensor([0, 0, 1]), 2).shape
    torch.Size([2, 12])
    """

    def __init__(self, framelet: Framelet, pooling: Pooling = "sum") -> None:
        super().__init__()
        validate_choice("pooling", pooling, get_args(Pooling))
        self.framelet, self.pooling = framelet, pooling

    def forward(self, x: Tensor, operator: GraphOperator, batch: Tensor, num_graphs: int) -> Tensor:
        """Pool the nodes of each graph.

        Args:
            x: Signal `[nodes, channels]`.
            operator: The disjoint union of the graphs.
            batch: Graph index of each node, `[nodes]`.
            num_graphs: Number of graphs.

        Returns:
            The pooled features `[graphs, bands * channels]`, in band-major order.
        """
        x = promote_precision(x)
        if self.pooling == "energy":
            summands = self.framelet.decompose(x, operator).square()
        else:
            # <1, W x> = <W^T 1, x>, so only one constant channel has to be transformed.
            summands = self.framelet.decompose(x.new_ones(len(x), 1), operator.adjoint) * x
        return torch.cat([sum_by_graph(band, batch, num_graphs) for band in summands], 1)

    def extra_repr(self) -> str:
        return f"pooling={self.pooling}"
