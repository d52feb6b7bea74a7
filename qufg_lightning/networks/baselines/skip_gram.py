"""DeepWalk, metapath2vec and HERec: skip-gram on three types of random walk."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from qufg_lightning.data import Graph
from qufg_lightning.errors import validate_count
from qufg_lightning.networks.baselines.node_embedding import NodeEmbedding
from qufg_lightning.networks.baselines.walks import sample_indices, sample_walks
from qufg_lightning.networks.limits import validate_sizes
from qufg_lightning.networks.meta_path_network import MetaPathGuard
from qufg_lightning.utils.memory import require_memory

# The number of negative samples per walk. All pairs of a walk use the same samples.
NEGATIVES_PER_WALK = 20


def compute_skip_gram_loss(
    vectors: Tensor, contexts: Tensor, walks: Tensor, noise: Tensor, window: int, negatives: int
) -> Tensor:
    """Compute the negative-sampling loss of Mikolov et al. (2013).

    The result is the mean of `-log sigmoid(x_u . c_v) - negatives * mean_n log sigmoid(-x_u . c_n)` over the
    nodes u and v that are at most `window` positions apart in a walk.

    Shapes:
        vectors, contexts: [nodes + 1, channels]; the last row is padding, and is excluded from the pairs
        walks: [walks, length]
        noise: [walks, samples], the negative samples n
    """
    length, device = walks.shape[1], walks.device
    offsets = torch.arange(1, window + 1, device=device)
    context_index = torch.arange(length, device=device)[:, None] + torch.cat([-offsets, offsets])
    in_bounds = (context_index >= 0) & (context_index < length)
    context_index = context_index.clamp(0, length - 1)
    is_node = walks < len(vectors) - 1
    is_pair = in_bounds & is_node[:, :, None] & is_node[:, context_index]

    centers = nn.functional.embedding(walks, vectors)
    scores = centers @ nn.functional.embedding(torch.cat([walks, noise], 1), contexts).mT
    noise_index = torch.arange(length, scores.shape[2], device=device).expand(length, -1)
    scores = scores.gather(2, torch.cat([context_index, noise_index], 1).expand(len(walks), -1, -1))
    positive, negative = scores.split([2 * window, noise.shape[1]], 2)
    positive_sum = (nn.functional.logsigmoid(positive) * is_pair).sum()
    negative_sum = (nn.functional.logsigmoid(-negative).mean(2) * is_pair.sum(2)).sum()
    return -(positive_sum + negatives * negative_sum) / is_pair.sum().clamp(min=1)


class SkipGram(NodeEmbedding):
    """Skip-gram embeddings: nodes with similar contexts in random walks get similar vectors.

    Args:
        num_classes: The number of classes.
        num_vectors: The number of nodes that can occur in a walk.
        num_tables: The number of sets of walks, each with a separate embedding table.
        channels: The embedding dimension.
        num_walks: The number of walks per epoch, from random start nodes.
        walk_length: The number of nodes in a walk.
        window: The largest distance within a walk at which two nodes form a pair.
        negatives: The number of negative samples per pair, drawn by walk frequency to the power 0.75.
    """

    def __init__(
        self,
        num_classes: int,
        num_vectors: int,
        num_tables: int,
        channels: int = 64,
        num_walks: int = 512,
        walk_length: int = 100,
        window: int = 5,
        negatives: int = 5,
    ) -> None:
        super().__init__(num_classes, num_vectors, channels, num_tables)
        validate_sizes(num_walks=num_walks, walk_length=walk_length, window=window, negatives=negatives)
        validate_count("walk_length", walk_length, 2)
        # Each position of a walk has two vectors and a score for each other position, and their gradients.
        width = 2 * channels + walk_length + 4 * (window + NEGATIVES_PER_WALK)
        require_memory(8 * num_walks * walk_length * width, "A batch", "Reduce num_walks or walk_length.")
        self.num_walks, self.walk_length = num_walks, walk_length
        self.window, self.negatives = window, negatives
        self.contexts = nn.Parameter(torch.zeros_like(self.vectors))

    @abstractmethod
    def sample_batch(self, graph: Graph) -> list[Tensor]:
        """Sample the walks of one epoch.

        Args:
            graph: The input graph.

        Returns:
            For each embedding table, the row indices `[walks, walk_length]`.
        """

    def compute_structure_loss(self, graph: Graph) -> Tensor:
        losses, batch = [], self.sample_batch(graph)
        for vectors, contexts, walks in zip(self.vectors, self.contexts, batch, strict=True):
            visits = walks.flatten()
            counts = visits.new_zeros(len(vectors)).index_add_(0, visits, torch.ones_like(visits))
            noise = sample_indices(counts[:-1] ** 0.75, len(walks), NEGATIVES_PER_WALK)
            loss = compute_skip_gram_loss(vectors, contexts, walks, noise, self.window, self.negatives)
            losses.append(loss)
        return torch.stack(losses).mean()

    def _sample_path_walks(self, graph: Graph, name: str) -> Tensor:
        """Sample one meta-path's fraction of the walks; if `target_only`, keep only the path's endpoints."""
        walk_graph = self._get_walk_graph(graph)
        steps = graph.cached(("steps", name, walk_graph.device), lambda: walk_graph.build_path_steps(name))
        num_walks, stride = -(-self.num_walks // len(walk_graph.paths)), len(steps) if self.target_only else 1
        starts = torch.randint(graph.num_nodes, (num_walks,), device=walk_graph.device)
        return sample_walks(starts, steps, (self.walk_length - 1) * stride + 1)[:, ::stride]


class DeepWalk(SkipGram):
    """Skip-gram on walks that ignore the edge types (Perozzi et al. 2014).

    Args:
        num_classes: The number of classes.
        total_nodes: The number of nodes of all types.
        **kwargs: `channels`, `num_walks`, `walk_length`, `window` and `negatives` of `SkipGram`.
    """

    def __init__(self, num_classes: int, total_nodes: int, **kwargs: Any) -> None:
        super().__init__(num_classes, total_nodes, 1, **kwargs)

    def sample_batch(self, graph: Graph) -> list[Tensor]:
        walk_graph = self._get_walk_graph(graph)
        step = graph.cached(("step", walk_graph.device), walk_graph.build_untyped_step)
        starts = torch.randint(walk_graph.padding_index, (self.num_walks,), device=walk_graph.device)
        return [sample_walks(starts, [step], self.walk_length)]


class Metapath2Vec(SkipGram):
    """Skip-gram on walks that repeat a meta-path (Dong et al. 2017), with equally many walks for each.

    Args:
        num_classes: The number of classes.
        total_nodes: The number of nodes of all types.
        **kwargs: `channels`, `num_walks`, `walk_length`, `window` and `negatives` of `SkipGram`.
    """

    def __init__(self, num_classes: int, total_nodes: int, **kwargs: Any) -> None:
        super().__init__(num_classes, total_nodes, 1, **kwargs)

    def sample_batch(self, graph: Graph) -> list[Tensor]:
        return [torch.cat([self._sample_path_walks(graph, name) for name in graph.meta_paths])]


class HERec(SkipGram):
    """Skip-gram on meta-path walks without their intermediate nodes (Shi et al. 2019).

    Each meta-path has a separate embedding table, and the embeddings are concatenated.

    Args:
        num_classes: The number of classes.
        num_nodes: The number of nodes of the target type.
        meta_paths: The names of the meta-paths.
        **kwargs: `channels`, `num_walks`, `walk_length`, `window` and `negatives` of `SkipGram`.
    """

    target_only = True

    def __init__(self, num_classes: int, num_nodes: int, meta_paths: list[str], **kwargs: Any) -> None:
        super().__init__(num_classes, num_nodes, len(meta_paths), **kwargs)
        self.meta_paths = MetaPathGuard(meta_paths)

    def sample_batch(self, graph: Graph) -> list[Tensor]:
        names = self.meta_paths.check_graph(graph)
        return [self._sample_path_walks(graph, name).clamp(max=graph.num_nodes) for name in names]
