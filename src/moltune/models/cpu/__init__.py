"""GraphConv on a CPU without autograd: Numba kernels and a hand-written backward pass."""
