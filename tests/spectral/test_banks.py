import math

import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.spectral import Entropy, FilterBank, Haar, Linear, Quadratic, Sigmoid, check_filter_bank
from tests.dense import assert_equal, parametrize_banks

FREQUENCY = torch.linspace(0, math.pi, 101, dtype=torch.float64)


@parametrize_banks
def test_bank_is_tight_with_low_pass_first(bank):
    check_filter_bank(bank)
    assert bank(FREQUENCY)[0, 0] > 0.999
    assert bank(FREQUENCY)[-1, -1] > 0.999
    assert bank(FREQUENCY.float().view(1, -1)).dtype == torch.float32


def test_entropy_formula():
    fraction = FREQUENCY / math.pi
    band_pass = 4 * 0.3 * fraction - 4 * 0.3 * fraction**2
    expected = torch.stack(
        [(1 - band_pass) * (fraction <= 0.5), band_pass, (1 - band_pass) * (fraction > 0.5)]
    )
    assert_equal(Entropy(0.3)(FREQUENCY).square(), expected)


def test_sigmoid_formula():
    high_pass = 1 / (1 + torch.exp(-7 * (FREQUENCY / math.pi - 0.5)))
    assert_equal(Sigmoid(7)(FREQUENCY), torch.stack([1 - high_pass, high_pass]).sqrt())


def test_spline_formulas():
    cos, sin = (FREQUENCY / 2).cos(), (FREQUENCY / 2).sin()
    assert_equal(Haar()(FREQUENCY), torch.stack([cos, sin]))
    assert_equal(Linear()(FREQUENCY), torch.stack([cos**2, FREQUENCY.sin() / 2**0.5, sin**2]))
    assert_equal(
        Quadratic()(FREQUENCY), torch.stack([cos**3, 3**0.5 * sin * cos**2, 3**0.5 * sin**2 * cos, sin**3])
    )


@pytest.mark.parametrize(("bank_class", "maximum"), [(Entropy, 1), (Sigmoid, 1e14)])
@pytest.mark.parametrize("unconstrained", [-1e4, 0.0, 1e4])
def test_learnable_alpha_valid_with_finite_gradient(bank_class, maximum, unconstrained):
    bank = bank_class(learnable=True)
    torch.nn.init.constant_(bank.unconstrained, unconstrained)
    bank(FREQUENCY).sum().backward()
    assert 0 < bank.alpha <= maximum
    assert bank.unconstrained.grad.isfinite()


@pytest.mark.parametrize(("bank_class", "alpha"), [(Entropy, 0.3), (Sigmoid, 12.0)])
def test_alpha_is_parameter_only_if_learnable(bank_class, alpha):
    assert not list(bank_class(alpha).parameters())
    assert bank_class(alpha, learnable=True).alpha.item() == pytest.approx(alpha)


@pytest.mark.parametrize(
    ("bank_class", "alpha"),
    [(Entropy, 0), (Entropy, 1.1), (Entropy, math.nan), (Sigmoid, -1), (Sigmoid, math.inf)],
)
def test_alpha_out_of_range_raises(bank_class, alpha):
    with pytest.raises(InputError, match=f"alpha must .* got {alpha}"):
        bank_class(alpha)


def test_check_filter_bank_rejects_non_tight_bank():
    class NonTightBank(FilterBank):
        def forward(self, frequency):
            return torch.stack([1 - frequency / math.pi, frequency / math.pi])

    with pytest.raises(InputError, match=r"differs from 1 by up to 0\.5"):
        check_filter_bank(NonTightBank())
