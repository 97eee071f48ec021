"""`c2v download`: the videos that pose files link to, under the names that annotation pairs."""
