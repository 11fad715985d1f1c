"""Optimisers and pruners by name, and the search step that runs them."""
