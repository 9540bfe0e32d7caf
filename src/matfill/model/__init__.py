"""Fitted models and their file."""
