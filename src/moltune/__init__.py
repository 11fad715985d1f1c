"""Tune graph neural networks on molecules and compare hyperparameter optimisers."""
