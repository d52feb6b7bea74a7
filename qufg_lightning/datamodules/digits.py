"""A graph that needs no download."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from qufg_lightning.datamodules.base import GraphData
from qufg_lightning.errors import validate_count


class DigitsData(GraphData):
    """scikit-learn's 1,797 handwritten digits (Alpaydin and Kaynak 1998), as a nearest-neighbour graph.

    Args:
        num_neighbors: The number of neighbours of each image, by Euclidean distance, from 1 to 1,796.
    """

    def __init__(self, num_neighbors: int = 10, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_neighbors = num_neighbors

    def load_graph(self) -> Data:
        from sklearn.datasets import load_digits  # slow to import

        images, labels = load_digits(return_X_y=True)
        validate_count("num_neighbors", self.num_neighbors, maximum=len(images) - 1)
        # Distances are integers and often tie; a stable sort gives every machine the same graph.
        distances = cdist(images, images, "sqeuclidean")
        np.fill_diagonal(distances, np.inf)
        nearest = torch.from_numpy(distances.argsort(axis=1, kind="stable")[:, : self.num_neighbors])
        sources = torch.arange(len(images)).repeat_interleave(self.num_neighbors)
        edge_index = to_undirected(torch.stack([sources, nearest.flatten()]))
        return Data(torch.from_numpy(images / 16).float(), edge_index, y=torch.from_numpy(labels))
