import pytest
import torch

from qufg_lightning.ops.dropout import apply_dropout


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("rate", [0.01, 0.6, 0.9])
def test_dropout_rate_independence_and_scale(rate, device):
    x = torch.ones(999, 401, device=device, requires_grad=True)
    out = apply_dropout(x, rate)
    dropped = (out == 0).cpu().flatten()
    assert dropped.float().mean() == pytest.approx(rate, abs=0.003)
    assert (dropped[1:] & dropped[:-1]).float().mean() == pytest.approx(rate**2, abs=0.003)
    assert out.max().item() == pytest.approx(1 / (1 - rate), rel=1e-3)
    assert torch.equal(torch.autograd.grad(out.sum(), x)[0], out)


def test_dropout_mask_follows_torch_seed():
    x, masks = torch.ones(100), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        masks.append([apply_dropout(x, 0.5).tolist() for _ in range(2)])
    assert masks[0] == masks[1] != masks[2]
    assert masks[0][0] != masks[0][1]


def test_dropout_edge_cases():
    x = torch.ones(3, 5, dtype=torch.bfloat16)
    assert apply_dropout(x, 0) is x and apply_dropout(x, 0.5, training=False) is x
    assert not apply_dropout(x, 1).any()
    assert apply_dropout(x[:0], 0.5).shape == (0, 5)
    assert apply_dropout(x.T, 0.5).dtype == torch.bfloat16
