"""From a network's prediction for some frames to cameras and depth for all of them."""
