"""Fitting a table: which model suits it, and the fits of the two kinds."""
