"""Pro-GNN's files of Cora under Metattack."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import torch
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from qufg_lightning.datasets.download import GITHUB_URL, VerifiedDataset
from qufg_lightning.noise.supplied_edges import read_edges
from qufg_lightning.spectral.hetero.chains import to_edge_list

CORA_URL = f"{GITHUB_URL}/lxiaorui/ElasticGNN/ea0846b680d92f664909c92f1d5badd7028a9f19/data/attacked_graph"
PRO_GNN_URL = f"{GITHUB_URL}/ChandlerBang/Pro-GNN/90e11956bf8145dc2ff441fc9923bc95b535f289"
SPLIT_URL = f"{PRO_GNN_URL}/splits/cora_prognn_splits.json"
CLEAN_CHECKSUMS = {
    f"{CORA_URL}/cora.npz": "398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271",
    SPLIT_URL: "40a3e7e4025c349095d425c597a9db53b2ddd2437f0d5ccf7b46417d912f1db0",
}
ATTACK_CHECKSUMS = {
    0.05: "bfb6ed914acbae726906ff0aa09b5ae70713849dcc637d8f08eeb27c0ef24c1f",
    0.1: "fbb6b1485cdfa93ae23501f950b43f4dc96eb09099f5fec3d67b93a92394dbd7",
    0.15: "f22e02303c239ba236acf3c214e4ff8e2539d68992737e2d909d02a96eabfc88",
    0.2: "adbe44b4014bc183525d8f55f2173c091fad9cc5c97e01a08a423ee6ceea8caa",
    0.25: "2e0e4eb2293a48f9a54c612bb1ac36b7ef4e643626acf4c159792b2cb6b534d8",
}


class AttackedDataset(VerifiedDataset):
    """The largest connected component of Cora, with Pro-GNN's split and attacked edges.

    Args:
        root: The directory that contains `cora.npz`.
        rate: The fraction of perturbed edges: 0, or a key of `ATTACK_CHECKSUMS`.
    """

    directory_names = ("attacked",)

    def __init__(self, root: str, rate: float) -> None:
        attack = {f"{PRO_GNN_URL}/meta/cora_meta_adj_{rate}.npz": ATTACK_CHECKSUMS[rate]} if rate else {}
        super().__init__(root, CLEAN_CHECKSUMS | attack)

    def process(self) -> None:
        with np.load(self.raw_paths[0]) as arrays:
            adjacency, features = _read_csr_array(arrays, "adj"), _read_csr_array(arrays, "attr")
            labels = arrays["labels"]
        component = scipy.sparse.csgraph.connected_components(adjacency, directed=False)[1]
        nodes = np.flatnonzero(component == np.bincount(component).argmax())
        data = Data(x=torch.from_numpy(features[nodes].toarray()).float(), y=torch.from_numpy(labels[nodes]))
        if attack_paths := self.raw_paths[2:]:
            data.edge_index, data.edge_weight = read_edges(Path(attack_paths[0]), len(nodes))
        else:
            data.edge_index = to_edge_list((adjacency + adjacency.T)[nodes][:, nodes])[0]
        split_path = Path(self.raw_paths[1])
        split = json.loads(split_path.read_bytes())
        for subset in ("train", "val", "test"):
            data[f"{subset}_mask"] = index_to_mask(torch.tensor(split[f"idx_{subset}"]), len(nodes))
        self.save([data], self.processed_paths[0])


def _read_csr_array(arrays: Any, name: str) -> Any:
    components = tuple(arrays[f"{name}_{key}"] for key in ("data", "indices", "indptr"))
    return scipy.sparse.csr_array(components, shape=tuple(arrays[f"{name}_shape"]))
