"""How generated frames compare with their targets: the parts of `eval.video_metrics`."""
