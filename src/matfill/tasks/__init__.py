"""The public calls, which choose a structure, a prior, a loss and a solver."""
