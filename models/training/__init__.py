"""Training from shards. docs/training.md is the guide."""
