"""Experiment -> studies; their status; cancelling them."""
