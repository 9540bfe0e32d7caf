"""Nuclear-norm completion."""
