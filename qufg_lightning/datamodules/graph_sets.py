"""Sets of graphs with one label each."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset
from torch_geometric.datasets import TUDataset

from qufg_lightning.data import Graph
from qufg_lightning.data.joining import GraphCollator, join_graphs
from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.datamodules.mini_batches import MiniBatchLoader
from qufg_lightning.datamodules.splits import KFoldSplit, Split
from qufg_lightning.datasets.loading import open_dataset
from qufg_lightning.errors import require
from qufg_lightning.utils.hashing import compute_digest


class GraphSetData(GraphData):
    """Classification or regression of graphs. A subclass implements `load_graphs`.

    `data` is the disjoint union of the graphs. Its `batch` contains each node's graph index, and `y` and the
    masks have one entry per graph. Noise and `normalize` apply to that union.

    Args:
        split: By default `KFoldSplit()`, whose test fold `repeat` selects.
        batch_size: Graphs per step, over all devices together.
    """

    batch_size: int
    supports_direction = False

    def __init__(self, split: Split | None = None, batch_size: int = 64, **kwargs: Any) -> None:
        super().__init__(split=split or KFoldSplit(), batch_size=batch_size, **kwargs)

    @abstractmethod
    def load_graphs(self) -> Sequence[Data] | Dataset:
        """Load the graphs, without noise.

        Returns:
            Graphs with `edge_index` or `adj_t`, and `y`: one class id (-1 if unlabelled), or regression
            targets `[1, targets]` (NaN if missing). Either all or none have `x`, and likewise `edge_weight`
            (or an `edge_attr` with one float per edge). Without `x`, a node's
            features are 1 and `log(1 + degree)`.
        """

    def load_graph(self) -> Data:
        return join_graphs(self.load_graphs())

    @cached_property
    def data(self) -> Data:
        data = super().data
        require(
            data.task_name != "multilabel",
            "multi-label classification of graphs is not supported; set --data.task to regression to "
            "predict each column of y as a number",
        )
        return data

    @property
    def num_graphs(self) -> int:
        """The number of graphs."""
        return len(self.data.y)

    @cached_property
    def data_hash(self) -> str:
        return compute_digest(super().data_hash, self.data.batch)

    def build_graph(self, data: Data) -> Graph:
        graph = super().build_graph(data)
        graph.batch = data.batch
        require(
            torch.equal(*data.batch[data.edge_index]),
            "the noise joined nodes of different graphs; new edges must stay within one value of data.batch",
        )
        return graph

    def _clean_graph(self, graph: Data) -> Data:
        data = super()._clean_graph(graph)
        data.y = data.pop("graph_labels")
        return data

    def _make_loader(self, graph: Graph, mask: Tensor, y: Tensor, shuffle: bool = False) -> MiniBatchLoader:
        collator = graph.cached("collator", partial(GraphCollator, graph))
        return MiniBatchLoader(collator, mask, y, self.batch_size, self.trainer, shuffle)


class TUData(GraphSetData):
    """A graph classification dataset of the TU collection (Morris et al. 2020).

    Args:
        name: The dataset's name, such as PROTEINS or MUTAG.
        root: The directory that contains `<name>/raw`; by default `$QUFG_DATA/TUDataset`, or else the cache.
        node_attributes: Use the nodes' real-valued attributes in addition to their one-hot labels.
    """

    def __init__(
        self, name: str = "PROTEINS", root: str | None = None, node_attributes: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require(re.fullmatch(r"\w[\w.-]*", name), f"name must be a dataset name, not a path; got {name!r}")
        self.tu_name = name
        self.root = root
        self.node_attributes = node_attributes

    @property
    def dataset_name(self) -> str:
        return self.tu_name

    def load_graphs(self) -> Dataset:
        return open_dataset(TUDataset, self.root, name=self.tu_name, use_node_attr=self.node_attributes)


class PyGSetData(GraphSetData):
    """Any PyG dataset of graphs, or a list of `Data` objects.

    Args:
        dataset: The dataset, or in a config its class path and arguments, as for `PyGData`.
    """

    def __init__(
        self, dataset: Callable[[str | None], Dataset] | Dataset | list[Data], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.dataset = dataset if isinstance(dataset, Dataset | Sequence) else dataset(None)

    @property
    def dataset_name(self) -> str:
        return str(getattr(self.dataset, "name", type(self.dataset).__name__))

    def load_graphs(self) -> Sequence[Data] | Dataset:
        return self.dataset
