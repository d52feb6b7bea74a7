"""HAN's version of the ACM dataset."""

import numpy as np
import scipy.io
import scipy.sparse.csgraph
import torch
from torch_geometric.data import HeteroData
from torch_geometric.utils import index_to_mask

from qufg_lightning.datasets.download import GITHUB_URL, VerifiedDataset
from qufg_lightning.errors import require
from qufg_lightning.spectral.hetero.chains import to_edge_list

URL = f"{GITHUB_URL}/googlebaba/WWW2020-O2MAC/f663628eddd253c23c5c60f5a098c1ad38e92e6d/data/ACM3025.mat"
SHA256 = "b10e486a49892307a56a3d9ad48128a948d2bf2da19db9e6e7f79c6622529fdc"


class HANDataset(VerifiedDataset):
    """HAN's `ACM3025.mat`, which stores meta-path adjacency matrices instead of author and subject nodes.

    Args:
        root: The directory that contains `ACM3025.mat`.
    """

    def __init__(self, root: str) -> None:
        super().__init__(root, {URL: SHA256})

    def process(self) -> None:
        arrays = scipy.io.loadmat(self.raw_paths[0])
        graph = HeteroData()
        papers = graph["paper"]
        papers.x = torch.from_numpy(arrays["feature"]).float().contiguous()
        papers.y = torch.from_numpy(arrays["label"])
        for subset in ("train", "val", "test"):
            index = torch.from_numpy(arrays[f"{subset}_idx"]).flatten().long()
            papers[f"{subset}_mask"] = index_to_mask(index, len(papers.x))
        same_author, same_subject = (scipy.sparse.csr_array(arrays[name]) for name in ("PAP", "PLP"))
        graph["paper", "shares_author", "paper"].edge_index = to_edge_list(same_author)[0]

        # Each paper has one subject, so the 2.2 million edges of PLP form one clique per subject.
        subject_count, subjects = scipy.sparse.csgraph.connected_components(same_subject)
        require(
            same_subject.nnz == np.square(np.bincount(subjects)).sum(),
            f"{self.raw_paths[0]} is not HAN's file: matrix PLP must assign one subject to each paper",
        )
        graph["subject"].num_nodes = int(subject_count)
        subject_edges = np.stack([np.arange(len(subjects)), subjects])
        graph["paper", "has", "subject"].edge_index = torch.from_numpy(subject_edges)
        self.save([graph], self.processed_paths[0])
