"""Families of values: how an entry pulls on a fit, and how an estimate becomes a value."""
