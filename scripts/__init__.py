"""Generators of the documentation. Run them from the repository root with `python -m scripts.NAME`."""
