"""The Laplacian of a graph whose edge weights, or whose explanation mask, need gradients."""

import torch
from torch import Tensor

from qufg_lightning.errors import require
from qufg_lightning.ops.reference import Addends, add_weighted_
from qufg_lightning.spectral.adjacency import check_edges
from qufg_lightning.spectral.operator import GraphOperator


class DifferentiableLaplacian(GraphOperator):
    """The default `Laplacian`, built and applied under autograd. Each product stores a row for each edge.

    Args:
        edge_index: Node indices `[2, edges]`.
        num_nodes: Number of nodes.
        edge_weight: Non-negative weights `[edges]`.
        edge_mask: Factors `[edges]` on the normalised messages from source to target, as in PyG's
            explainers. An edge whose reverse is not listed has its factor in both directions.
    """

    lambda_max = 2.0
    requires_grad = True

    def __init__(
        self, edge_index: Tensor, num_nodes: int, edge_weight: Tensor | None, edge_mask: Tensor | None = None
    ) -> None:
        check_edges(edge_index, num_nodes, None if edge_weight is None else edge_weight.detach())
        sources, targets = edge_index.long()
        keys = torch.stack([targets * num_nodes + sources, sources * num_nodes + targets])
        keys, entries = keys.unique(return_inverse=True)
        self.num_nodes, self._targets, self._sources = num_nodes, keys // num_nodes, keys % num_nodes

        def sum_by_entry(values: Tensor) -> Tensor:
            """Sum per-edge values for each matrix entry, `[2, entries]`: as given, and reversed."""
            return values.new_zeros(2, len(keys)).scatter_add(1, entries, values.expand(2, -1))

        dtype = torch.float64
        counts = sum_by_entry(sources.new_ones(len(sources), dtype=dtype))
        weights = counts.sign() if edge_weight is None else sum_by_entry(edge_weight.to(dtype))
        weights = weights.where(counts > 0, -1).amax(0)  # an absent reverse edge must not tie with a zero
        degrees = weights.new_zeros(num_nodes).index_add(0, self._targets, weights)
        scales = degrees.where(degrees > 0, 1).rsqrt() * (degrees > 0)
        self._values = -scales[self._targets] * weights * scales[self._sources]
        if edge_mask is not None:
            require(
                len(edge_mask) == len(sources), f"got {len(edge_mask)} mask values for {len(sources)} edges"
            )
            forward, reverse = sum_by_entry(edge_mask.to(dtype)) / counts.clamp(min=1)
            self._values = self._values * forward.where(counts[0] > 0, reverse)

    def apply_shifted(
        self, x: Tensor, alpha: float = 1.0, addends: Addends = (), out: Tensor | None = None
    ) -> Tensor:
        messages = x.index_select(0, self._sources) * self._values.to(x)[:, None]
        result = add_weighted_(
            x.new_zeros(x.shape).index_add(0, self._targets, messages, alpha=alpha), addends
        )
        return result if out is None else out.copy_(result)
