"""Plumbing that knows nothing of diffusion."""
