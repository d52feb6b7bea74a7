from unittest.mock import Mock

import pytest
import torch

from qufg_lightning.utils.cache import load_or_compute

EXPECTED = torch.arange(1.0, 65.0)


@pytest.mark.filterwarnings("ignore:Overlapped entries")
@pytest.mark.parametrize(
    "damage",
    [
        lambda content, offset: content[:offset],
        lambda content, offset: content[:offset] + bytes(16) + content[offset + 16 :],
        lambda content, offset: content[:offset] + bytes([content[offset] ^ 255]) + content[offset + 1 :],
    ],
    ids=["truncated", "zeroed", "inverted"],
)
def test_load_or_compute_recovers_from_damage(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("QUFG_CACHE", str(tmp_path))
    compute = Mock(return_value=EXPECTED)
    for _ in range(2):
        load_or_compute("tensors", "key", compute)
    assert compute.call_count == 1
    path = tmp_path / "tensors/key.pt"
    content = path.read_bytes()
    for offset in range(0, len(content), 11):
        path.write_bytes(damage(content, offset))
        assert torch.equal(load_or_compute("tensors", "key", compute), EXPECTED), offset
    assert compute.call_count > 1
