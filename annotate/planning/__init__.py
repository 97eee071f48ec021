"""From inputs to the clips that are still to do, and what the dataset holds of them."""
