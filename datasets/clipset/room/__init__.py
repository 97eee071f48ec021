"""Seeded, furnished rooms with exact cameras and depth: ground truth that needs no download.

The world is in metres, with its origin in the middle of the floor and z pointing up.
"""

from clipset.room.movers import MoverKind
from clipset.room.scene import Room
from clipset.room.tour import PathKind, Tour, render_tour

__all__ = ["MoverKind", "PathKind", "Room", "Tour", "render_tour"]
