"""A dataset as it is stored: its shards, index, layers and subsets, on a disk or in a bucket."""
