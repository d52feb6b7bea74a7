import json
import shutil
from pathlib import Path

from qufg_lightning.config.options import Options
from qufg_lightning.config.stored_config import CONFIG_KEY
from qufg_lightning.config.table_files import list_table_paths, remove_table_directories
from qufg_lightning.experiments import Run
from qufg_lightning.modules.checkpoints import read_checkpoint
from tests.tables import CLUB


def test_remove_external_directories():
    edges = {"a-b": "/home/ada/1.csv", "b-c": "data/../../2.csv", "c-d": "~/3.csv"}
    data = {"init_args": {"edges": edges, "nodes": {"a": "data/4.csv"}, "features": None}}
    assert list_table_paths(remove_table_directories(data)) == ["1.csv", "2.csv", "3.csv", "data/4.csv"]


def test_resolve_paths_from_other_directory(qufg, tmp_path, monkeypatch):
    shutil.copytree(CLUB, "club")
    files = [f"--data.edges={CLUB / 'friendships.csv'}", "--data.nodes=club/members.csv"]
    result = Run([*files, "--data.label_column=activity", "--trainer.max_epochs=1"]).fit(figures=False)
    checkpoint = result.folder / "best.ckpt"
    assert str(CLUB) not in json.dumps(read_checkpoint(checkpoint)[CONFIG_KEY])

    Path("other").mkdir()
    shutil.copytree(CLUB, "other/club")  # different files with the same names
    monkeypatch.chdir("other")
    data = Options([f"--ckpt_path={checkpoint}"], "test").build_data()
    assert data.input_files == [CLUB / "friendships.csv", tmp_path / "club/members.csv"]
    assert data.data_hash == read_checkpoint(checkpoint)["data_hash"]

    shutil.copytree(result.folder, tmp_path.with_name(f"{tmp_path.name}-moved"))
    moved = Options([f"--ckpt_path={tmp_path}-moved/best.ckpt"], "test").build_data()
    assert moved.input_files[1] == Path("club/members.csv")

    shutil.rmtree("club")
    shutil.copy(checkpoint, "standalone.ckpt")
    assert "there is no file club/members.csv" in qufg("test", "--ckpt_path=standalone.ckpt", status=2)
