"""The Explicit Model. docs/guides/train.md is the guide."""
