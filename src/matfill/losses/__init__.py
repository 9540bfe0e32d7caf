"""Losses, as working weights and targets for weighted least squares."""
