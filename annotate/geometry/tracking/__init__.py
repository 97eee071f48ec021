"""Following corners from frame to frame."""
