"""The arguments of a `ChebyshevFramelet` as an immutable value, for use as a default."""

from dataclasses import dataclass
from typing import Any

from qufg_lightning.spectral.banks import FilterBank
from qufg_lightning.spectral.chebyshev_framelet import ChebyshevFramelet
from qufg_lightning.spectral.framelet import LevelOrder


@dataclass(frozen=True)
class FrameletSettings:
    """The class of a bank, its `alpha` if it has one, and the other arguments of `ChebyshevFramelet`."""

    bank: type[FilterBank]
    num_levels: int
    dilation: float
    degree: int
    level_order: LevelOrder = "qufg"
    alpha: float | None = None

    def create_framelet(self) -> ChebyshevFramelet:
        bank = self.bank(**self._bank_arguments)
        return ChebyshevFramelet(bank, self.num_levels, self.dilation, self.degree, self.level_order)

    def to_config(self) -> dict[str, Any]:
        """Return the same transform as class paths and arguments."""
        bank = {
            "class_path": f"{self.bank.__module__}.{self.bank.__name__}",
            "init_args": self._bank_arguments,
        }
        arguments = {name: value for name, value in vars(self).items() if name != "alpha"} | {"bank": bank}
        return {"class_path": "qufg_lightning.spectral.ChebyshevFramelet", "init_args": arguments}

    @property
    def _bank_arguments(self) -> dict[str, float]:
        return {} if self.alpha is None else {"alpha": self.alpha}
