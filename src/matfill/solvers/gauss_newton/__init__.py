"""Gauss-Newton, for exact recovery and for any structure."""
