"""Two runs of a metrics command side by side: the parts of `eval.compare`."""
