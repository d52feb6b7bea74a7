"""The package works outside its checkout. Its dependencies are those of this interpreter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qufg_lightning.config.shipped import SHIPPED_DIRECTORIES, list_shipped_names

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]


def run_command(*command):
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert process.returncode == 0, process.stderr
    return process.stdout


def build_wheel():
    run_command(sys.executable, "-m", "pip", "wheel", *OFFLINE, "./source")
    return next(Path().glob("*.whl"))


def create_git_url():
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]):
        run_command(*git, *command)
    return f"git+{Path('source').absolute().as_uri()}"


@pytest.mark.parametrize("package", [build_wheel, create_git_url])
@pytest.mark.parametrize("config", [[], pytest.param(["--config=cora/qufg"], marks=pytest.mark.real_data)])
def test_installed_package_trains(package, config):
    for directory in ("qufg_lightning", "configs", "tuning"):
        shutil.copytree(ROOT / directory, f"source/{directory}", ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, "source")
    run_command(sys.executable, "-m", "pip", "install", *OFFLINE, "--target=site", package())
    shutil.rmtree("source")

    assert "test/accuracy" in run_command("site/bin/qufg", "fit", *config, "--trainer.max_epochs=2")
    for kind, directory in SHIPPED_DIRECTORIES.items():
        installed = Path("site/qufg_lightning", directory.relative_to(ROOT))
        assert all((installed / f"{name}.yaml").is_file() for name in list_shipped_names(kind))
    imported = run_command(sys.executable, "-c", "import qufg_lightning; print(qufg_lightning.__file__)")
    assert Path(imported).is_relative_to(Path("site").absolute())
