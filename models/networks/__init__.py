"""The networks that the video models are made of."""
