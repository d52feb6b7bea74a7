"""Faster imports in a new command-line or worker process. This module imports no large library."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Importing package: the packages that it imports on first use, from Python 3.15 on. List no module that is
# imported for a side effect, or whose classes a config may name: short names resolve among imported classes.
LAZY_IMPORTS = {
    "qufg_lightning": ("pandas", "pyarrow", "qufg_lightning.io.tables", "scipy.io", "scipy.spatial"),
    "torch_geometric": ("requests", "torch_geometric.datasets.tag_dataset", "torch_geometric.llm"),
    "torchmetrics": ("torchmetrics.audio", "torchmetrics.functional.audio", "torchmetrics.utilities.plot"),
}


def import_object(name: str) -> Any:
    """Resolve `module:attribute`, and accelerate the imports unless this process has imported torch."""
    if "torch" in sys.modules:
        return pkgutil.resolve_name(name)
    atexit.register(_suppress_leak_report)  # before the libraries' exit handlers, so it runs after them
    with _pause_garbage_collection(), _enable_lazy_imports():
        _import_torchmetrics()
        return pkgutil.resolve_name(name)


def call_function(name: str, *arguments: Any) -> None:
    """Call `import_object(name)`. As the target of a spawned process, this defers the imports until then."""
    import_object(name)(*arguments)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Exclude the objects that exist at the end of the block from all collections, including that at exit."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def _enable_lazy_imports() -> Iterator[None]:
    if sys.version_info < (3, 15):
        yield
        return
    previous_mode, previous_filter = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(_is_lazy_import)
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports(previous_mode)
        sys.set_lazy_imports_filter(previous_filter)


def _is_lazy_import(importer: str | None, imported: str, _fromlist: Any) -> bool:
    packages = LAZY_IMPORTS.get(str(importer).partition(".")[0], ())
    return any(f"{imported}.".startswith(f"{package}.") for package in packages)


def _import_torchmetrics() -> None:
    """Import torchmetrics without `scipy.signal`, which it imports only to add an alias for audio metrics."""
    imports: Any = importlib.import_module("lightning_utilities.core.imports")
    is_available = imports.package_available
    imports.package_available = lambda name: name != "scipy" and is_available(name)
    try:
        importlib.import_module("torchmetrics")
    finally:
        imports.package_available = is_available


def _suppress_leak_report() -> None:
    """Discard stderr from here on if Triton is loaded: it would report its frozen objects as leaks."""
    if "triton" in sys.modules:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
