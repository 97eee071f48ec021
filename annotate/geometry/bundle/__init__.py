"""Fitting cameras and points to feature tracks."""
