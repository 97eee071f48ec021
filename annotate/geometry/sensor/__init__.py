"""A sensor's depth in a clip: laid on its frames, setting its scale, and completed."""
