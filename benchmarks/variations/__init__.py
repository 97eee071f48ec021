"""Seeded variations of real clips and rendered rooms, with exact truth."""
