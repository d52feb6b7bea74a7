"""Sparse storage and kernels."""
