"""Readers that convert node, edge and feature tables to the tensors of `TableData`."""
