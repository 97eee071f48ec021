"""How good an annotated dataset is: the parts of `eval.annotations`."""
