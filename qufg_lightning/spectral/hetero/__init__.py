"""Relations, meta-paths and their operators."""
