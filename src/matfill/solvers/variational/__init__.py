"""Variational Bayes, the default solver for noisy data."""
