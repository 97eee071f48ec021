"""Training from shards. docs/guides/train.md is the guide."""
