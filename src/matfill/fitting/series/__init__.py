"""Fitting series over time."""
