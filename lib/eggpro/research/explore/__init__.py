"""Build the interactive page of `notebooks/explore.ipynb`."""
