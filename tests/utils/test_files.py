import pytest
import torch

from qufg_lightning.errors import DamagedFileError
from qufg_lightning.utils.files import load_tensors, save_tensors


def test_load_tensors_rejects_directory_attribute(tmp_path):
    path = tmp_path / "x.pt"
    save_tensors(path, torch.arange(64.0))
    content = bytearray(path.read_bytes())
    # A central directory header has its external attributes at offset 38 and its file name at 46.
    content[content.rindex(b"archive/data/0") - 46 + 38] |= 0x10
    path.write_bytes(content)
    with pytest.raises(DamagedFileError, match=r"x\.pt"):
        load_tensors(path)
