"""Downloads, dataset classes and the graph generator."""
