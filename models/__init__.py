"""Diffusion models that turn an image, a camera path and context views into a video."""
