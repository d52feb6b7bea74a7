"""ESim: embeddings that discriminate meta-path instances from negative samples."""

from functools import partial
from itertools import combinations

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import require, validate_non_negative
from qufg_lightning.networks.baselines.node_embedding import NodeEmbedding
from qufg_lightning.networks.baselines.walks import WalkGraph, sample_indices, sample_walks
from qufg_lightning.networks.limits import validate_sizes
from qufg_lightning.networks.meta_path_network import MetaPathGuard
from qufg_lightning.utils.memory import require_memory


class ESim(NodeEmbedding):
    """The pairwise model of Shang et al. (2016).

    Two nodes u and v of a meta-path instance have the score `mu + p . x_u + q . x_v + x_u . x_v`, with the
    parameters `mu`, `p` and `q` of the sub-path between them. A logistic loss contrasts it with the scores
    of nodes v from other instances.

    Args:
        num_classes: The number of classes.
        total_nodes: The number of nodes of all types.
        meta_paths: The names of the meta-paths.
        channels: The embedding dimension.
        num_instances: The number of instances per meta-path and epoch, sampled uniformly.
        negatives: The number of negative samples per pair.
        path_weights: The loss weight of each meta-path, in the order of `meta_paths`; by default equal.
    """

    def __init__(
        self,
        num_classes: int,
        total_nodes: int,
        meta_paths: list[str],
        channels: int = 64,
        num_instances: int = 4096,
        negatives: int = 5,
        path_weights: list[float] | None = None,
    ) -> None:
        super().__init__(num_classes, total_nodes, channels)
        validate_sizes(num_instances=num_instances, negatives=negatives)
        weights = [1.0] * len(meta_paths) if path_weights is None else path_weights
        require(
            len(weights) == len(meta_paths) and any(weights),
            f"path_weights needs a number for each of {', '.join(meta_paths)}, not all zero; got {weights}",
        )
        for weight in weights:
            validate_non_negative("each of path_weights", weight)
        self.meta_paths = MetaPathGuard(meta_paths)
        self.path_weights = [weight / sum(weights) for weight in weights]
        self.num_instances, self.negatives = num_instances, negatives
        # An upper bound: a name has at least one hyphen per step.
        max_sub_paths = sum((name.count("-") + 2) * (name.count("-") + 1) // 2 for name in meta_paths)
        batch_bytes = 32 * num_instances * max_sub_paths * (channels + 2 * negatives)
        require_memory(batch_bytes, "One batch of instances", "Reduce num_instances or negatives.")
        self.mu = nn.Parameter(torch.zeros(max_sub_paths))
        self.p, self.q = (nn.Parameter(torch.zeros(max_sub_paths, channels)) for _ in range(2))

    def compute_structure_loss(self, graph: Graph) -> Tensor:
        walk_graph, group_size = self._get_walk_graph(graph), self.negatives + 1
        num_groups, losses = -(-self.num_instances // group_size), []
        for name, weight in zip(self.meta_paths.check_graph(graph), self.path_weights, strict=True):
            key = (name, walk_graph.device)
            build_sampler = partial(walk_graph.build_instance_sampler, name)
            start_weights, steps = graph.cached(("instances", key), build_sampler)
            sub_paths = graph.cached(("sub-paths", key), partial(_build_sub_path_table, walk_graph, name))
            starts = sample_indices(start_weights, num_groups * group_size)
            instances = sample_walks(starts, steps, len(steps) + 1).view(num_groups, group_size, -1)
            losses.append(weight * self._compute_instance_loss(instances, sub_paths) * start_weights.any())
        return torch.stack(losses).sum()

    def _compute_instance_loss(self, instances: Tensor, sub_paths: Tensor) -> Tensor:
        """Return the mean loss per pair. The instances of a group are each other's negative samples.

        Shapes:
            instances: [groups, negatives + 1, positions]
            sub_paths: [3, pairs]: the two positions of each pair, and its row of mu, p and q
        """
        start, stop, row = sub_paths
        num_groups, group_size, length = instances.shape
        x = nn.functional.embedding(instances.mT.flatten(1), self.vectors[0])
        products = (x @ x.mT).view(num_groups, length, group_size, length, group_size)
        x = x.view(num_groups, length, group_size, -1)
        pairs = torch.arange(len(row), device=row.device)
        source_terms = (x @ self.p[row].T)[:, start, :, pairs] + self.mu[row, None, None]
        target_terms = (x @ self.q[row].T)[:, stop, :, pairs]
        scores = products[:, start, :, stop] + source_terms[..., None] + target_terms[..., None, :]
        signs = 2 * torch.eye(group_size, device=scores.device) - 1
        return -nn.functional.logsigmoid(signs * scores).mean() * group_size


def _build_sub_path_table(walk_graph: WalkGraph, name: str) -> Tensor:
    """Return `sub_paths` for `_compute_instance_loss`. Equal sub-paths have one row across meta-paths."""
    paths = walk_graph.paths
    spans = {key: list(combinations(range(len(path) + 1), 2)) for key, path in paths.items()}
    sub_paths = (path[start:stop] for key, path in paths.items() for start, stop in spans[key])
    rows = {sub_path: row for row, sub_path in enumerate(dict.fromkeys(sub_paths))}
    table = [(start, stop, rows[paths[name][start:stop]]) for start, stop in spans[name]]
    return torch.tensor(table, device=walk_graph.device).T
