"""The paper's three heterogeneous graphs."""

from typing import Any, Literal, get_args

from torch_geometric.data import HeteroData
from torch_geometric.datasets import DBLP, IMDB, HGBDataset

from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.datasets.han import HANDataset
from qufg_lightning.datasets.loading import open_dataset
from qufg_lightning.errors import validate_choice

ACMVersion = Literal["han", "hgb"]


class DBLPData(GraphData):
    """Authors in four research areas, with their papers, terms and conferences (Fu et al. 2020).

    Args:
        root: The directory that contains `raw`; by default `$QUFG_DATA/DBLP`, or else the cache.
    """

    def __init__(self, root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root = root

    def load_graph(self) -> HeteroData:
        return open_dataset(DBLP, self.root)[0]


class IMDBData(GraphData):
    """Movies in three genres, with their directors and actors (Fu et al. 2020).

    Args:
        root: The directory that contains `raw`; by default `$QUFG_DATA/IMDB`, or else the cache.
    """

    def __init__(self, root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root = root

    def load_graph(self) -> HeteroData:
        return open_dataset(IMDB, self.root)[0]


class ACMData(GraphData):
    """Papers in three research areas.

    Args:
        version: "han" (Wang et al. 2019) has the meta-paths `paper-shares_author-paper` and
            `paper-subject-paper`. "hgb" (Lv et al. 2021) has authors, subjects, terms and citations.
        root: The directory that contains `ACM3025.mat` or `acm/raw`; by default `$QUFG_DATA/HAN` or
            `$QUFG_DATA/HGB`, or else the cache.
    """

    def __init__(self, version: ACMVersion = "han", root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        validate_choice("version", version, get_args(ACMVersion))
        self.version = version
        self.root = root

    @property
    def dataset_name(self) -> str:
        return "ACM" if self.version == "han" else "ACM_HGB"

    def load_graph(self) -> HeteroData:
        if self.version == "han":
            return open_dataset(HANDataset, self.root)[0]
        return open_dataset(HGBDataset, self.root, name="acm")[0]
