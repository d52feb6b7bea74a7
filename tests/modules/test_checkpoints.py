import os
from pathlib import Path

import pytest
import torch

from qufg_lightning.errors import InputError
from qufg_lightning.modules.checkpoints import FORMAT_KEY, FORMAT_VERSION, SafeCheckpointIO, read_checkpoint

PATH = Path("model.ckpt")
CHECKPOINT = {FORMAT_KEY: FORMAT_VERSION, "state_dict": {"weight": torch.ones(500)}}


class MkdirOnUnpickle:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize("fraction", [0, 0.001, 0.1, 0.5, 0.99])
def test_truncated_file_is_rejected(fraction):
    torch.save(CHECKPOINT, PATH)
    os.truncate(PATH, int(fraction * PATH.stat().st_size))
    with pytest.raises(InputError, match=r"model\.ckpt is .*damaged"):
        read_checkpoint(PATH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({**CHECKPOINT, "extra": MkdirOnUnpickle()}, "contains Python objects"),
        ({**CHECKPOINT, FORMAT_KEY: FORMAT_VERSION + 1}, f"has format {FORMAT_VERSION + 1}"),
        ({"state_dict": {}}, "no format version"),
        (torch.ones(1), "no format version"),
    ],
)
def test_invalid_checkpoint_is_rejected_without_unpickling(content, message):
    torch.save(content, PATH)
    with pytest.raises(InputError, match=message):
        read_checkpoint(PATH)
    assert not Path("unpickled").exists()


def test_checkpoint_io_ignores_weights_only_false():
    torch.save({**CHECKPOINT, "extra": MkdirOnUnpickle()}, PATH)
    with pytest.raises(InputError, match="contains Python objects"):
        SafeCheckpointIO().load_checkpoint(PATH, weights_only=False)


def test_failed_write_keeps_previous_checkpoint():
    SafeCheckpointIO().save_checkpoint(CHECKPOINT, PATH)
    with pytest.raises(TypeError):
        SafeCheckpointIO().save_checkpoint({"unwritable": (n for n in range(3))}, PATH)
    assert list(Path().iterdir()) == [PATH]
    torch.testing.assert_close(read_checkpoint(PATH), CHECKPOINT)


def test_corrupted_checkpoint_raises_or_loads_unchanged():
    torch.save(CHECKPOINT, PATH)
    content, rejection_count = PATH.read_bytes(), 0
    for offset in range(0, len(content) - 16, 16):
        PATH.write_bytes(content[:offset] + bytes(16) + content[offset + 16 :])
        try:
            torch.testing.assert_close(read_checkpoint(PATH), CHECKPOINT, rtol=0, atol=0)
        except InputError as error:
            assert "model.ckpt is truncated or damaged" in str(error)
            rejection_count += 1
    assert rejection_count >= CHECKPOINT["state_dict"]["weight"].nbytes // 16
