"""Observations, ids, and tables in and out."""
