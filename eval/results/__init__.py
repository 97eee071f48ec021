"""Several models' scores in one table: the parts of `eval.table`."""
