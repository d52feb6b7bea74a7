"""The paper's three types of feature noise (sections 4.2 and 4.3)."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from qufg_lightning.errors import (
    InputError,
    require,
    validate_count,
    validate_fraction,
    validate_non_negative,
)
from qufg_lightning.noise.base import Noise, sample_like
from qufg_lightning.ops.sparse import get_product_dtype
from qufg_lightning.spectral import Laplacian
from qufg_lightning.spectral.partial_basis import partial_basis


class BinaryFlip(Noise):
    """Flip each entry of 0/1 features. A rate of 0.5 removes all information.

    Args:
        rate: The probability of flipping an entry.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "BinaryFlip"

    def __init__(self, rate: float, seed: int = 0, test_only: bool = False) -> None:
        super().__init__(seed, test_only)
        validate_fraction("BinaryFlip rate", rate)
        self.rate = rate

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        invalid_mask = (data.x != 0).logical_and_(data.x != 1)
        if invalid_mask.any():
            node, feature = invalid_mask.nonzero()[0].tolist()
            raise InputError(
                f"BinaryFlip requires binary features (0 or 1), but feature {feature} of node {node} is "
                f"{data.x[node, feature].item():g}. Use Gaussian for real-valued features."
            )
        flips = sample_like(data.x, torch.rand, generator).lt_(self.rate)
        data.x = flips.to(data.x.dtype).ne_(data.x)
        return data


class Gaussian(Noise):
    """Add white Gaussian noise to every feature.

    Args:
        std: The standard deviation.
        shift: Subtract the minimum entry from the result, as the paper's reference code does.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "Gaussian"

    def __init__(self, std: float, shift: bool = False, seed: int = 0, test_only: bool = False) -> None:
        super().__init__(seed, test_only)
        validate_non_negative("std", std)
        self.std = std
        self.shift = shift

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        noisy = _sample_white_noise(data.x, generator).mul_(self.std).add_(data.x)
        data.x = noisy.sub_(noisy.min()) if self.shift else noisy
        return data


class HighFrequency(Noise):
    """Add `U w`, where U contains the Laplacian's highest eigenvectors and w is Gaussian for each feature.

    On a typed graph the Laplacian is that of the sum of all meta-paths.

    Args:
        count: The number of eigenvectors, at most the number of nodes.
        std: The standard deviation of w.
        seed: The seed of this noise.
        test_only: Apply the noise only for testing and prediction.
    """

    seed_key = "HighFrequency"

    def __init__(self, count: int, std: float, seed: int = 0, test_only: bool = False) -> None:
        super().__init__(seed, test_only)
        validate_count("count", count)
        validate_non_negative("std", std)
        self.count = count
        self.std = std

    def corrupt(self, data: Data, generator: torch.Generator) -> Data:
        require(self.count <= len(data.x), f"count is {self.count}, but the graph has {len(data.x)} nodes")
        if "typed_edges" in data:
            laplacian = data.typed_edges.build_laplacian()
        else:
            laplacian = Laplacian(data.edge_index, len(data.x), data.edge_weight)
        basis = partial_basis(laplacian, self.count, "highest")
        # The projection of white noise does not depend on the signs and rotations of the eigenvectors.
        weights = self.std * basis.transform(_sample_white_noise(data.x, generator))
        data.x = basis.inverse_transform(weights).add_(data.x)
        return data


def _sample_white_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    """Return standard normal samples whose values do not depend on the dtype of `like`."""
    return sample_like(like, torch.randn, generator).to(get_product_dtype(like.dtype))
