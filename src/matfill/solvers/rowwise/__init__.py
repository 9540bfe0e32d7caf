"""The state of a fit in which each row has a vector of its own."""
