"""`c2v view`: a clip's point cloud and cameras, in a browser."""

from clipset.viewer.app import Viewer

__all__ = ["Viewer"]
