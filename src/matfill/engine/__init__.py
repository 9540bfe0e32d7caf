"""The only code that loops over entries."""
