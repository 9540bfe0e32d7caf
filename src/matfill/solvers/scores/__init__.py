"""Scores and coefficients, from measurements that are linear in them."""
