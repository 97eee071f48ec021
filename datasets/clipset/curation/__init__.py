"""Describing clips as they are annotated, and choosing among them afterwards."""
