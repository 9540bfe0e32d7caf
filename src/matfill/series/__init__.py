"""Gaussian processes in time: the prior of factors and residuals along a time axis, and cycles."""
