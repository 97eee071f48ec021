"""Splitting a video at its cuts, dissolves and blank frames."""
