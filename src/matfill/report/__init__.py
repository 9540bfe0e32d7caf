"""Judging a fit: held-out error and diagnosis."""
