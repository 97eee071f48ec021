"""Generating videos to score or to watch. docs/guides/generate.md is the guide."""
