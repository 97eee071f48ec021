"""Attention along epipolar lines, without a dense mask."""
