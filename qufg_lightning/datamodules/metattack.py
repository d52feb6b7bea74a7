"""Cora under an adversarial attack on its edges."""

from typing import Any

from torch_geometric.data import Data

from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.datasets.loading import get_search_directories, open_dataset
from qufg_lightning.datasets.metattack import AttackedDataset
from qufg_lightning.errors import validate_choice

ATTACK_RATES = (0, 0.05, 0.1, 0.15, 0.2, 0.25)


class MetattackData(GraphData):
    """Cora's largest component, poisoned by Metattack (Zügner and Günnemann 2019), from Jin et al. (2020).

    The attack was computed for the dataset's own split of 247, 249 and 1,988 nodes.

    Args:
        rate: The fraction of changed edges: 0 (clean), 0.05, 0.1, 0.15, 0.2 or 0.25.
        root: The directory that contains `cora.npz`; by default `$QUFG_DATA/attacked`, or else the cache.
    """

    def __init__(self, rate: float = 0.25, root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        validate_choice("rate", rate, ATTACK_RATES)
        self.rate = rate
        self.root = root

    def load_graph(self) -> Data:
        directories = get_search_directories("attacked")
        root = self.root or str(next((path for path in directories if path.is_dir()), directories[-1]))
        return open_dataset(AttackedDataset, root, rate=float(self.rate))[0]
