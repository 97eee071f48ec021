"""Changing a finished dataset: attaching columns, removing clips and merging datasets."""
