"""Generating videos to score or to watch. docs/generating.md is the guide."""
