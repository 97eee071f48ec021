"""Which way the camera of a generated video goes: the parts of `eval.camera_metrics`."""
