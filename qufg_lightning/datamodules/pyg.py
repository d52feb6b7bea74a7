"""Data modules for PyG's datasets."""

from collections.abc import Callable
from typing import Any

from torch_geometric.data import Data, Dataset, HeteroData
from torch_geometric.datasets import Planetoid

from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.datasets.loading import open_dataset
from qufg_lightning.datasets.ogb import add_ogb_masks
from qufg_lightning.errors import require, validate_choice

PLANETOID_NAMES = {name.lower(): name for name in ("Cora", "CiteSeer", "PubMed")}


class PlanetoidData(GraphData):
    """The citation graphs of Sen et al. (2008) and Namata et al. (2012), split by Yang et al. (2016).

    Args:
        name: Cora, CiteSeer or PubMed.
        root: The directory that contains `<name>/raw`; by default `$QUFG_DATA/Planetoid`, or else the cache.
    """

    def __init__(self, name: str = "Cora", root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.planetoid_name = PLANETOID_NAMES.get(name.lower(), name)
        validate_choice("name", self.planetoid_name, PLANETOID_NAMES.values())
        self.root = root

    @property
    def dataset_name(self) -> str:
        return self.planetoid_name

    def load_graph(self) -> Data:
        return open_dataset(Planetoid, self.root, name=self.planetoid_name)[0]


class PyGData(GraphData):
    """Any PyG dataset of one graph, or the graph itself: a `Data` or `HeteroData`.

    OGB's `PygNodePropPredDataset` uses its own split.

    Args:
        dataset: The dataset or graph, or in a config its class path and arguments. If those omit `root`,
            the files are looked up under `$QUFG_DATA`, or downloaded to the cache.
    """

    def __init__(
        self, dataset: Callable[[str | None], Dataset] | Dataset | Data | HeteroData, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.dataset = dataset if isinstance(dataset, Dataset | Data | HeteroData) else dataset(None)

    @property
    def dataset_name(self) -> str:
        return str(getattr(self.dataset, "name", type(self.dataset).__name__))

    def load_graph(self) -> Data | HeteroData:
        if not isinstance(self.dataset, Dataset):
            return self.dataset
        require(len(self.dataset) == 1, f"expected a dataset of one graph, got {len(self.dataset)} graphs")
        if hasattr(self.dataset, "get_idx_split"):
            return add_ogb_masks(self.dataset[0], self.dataset.get_idx_split())
        return self.dataset[0]
