"""Arrays and data frames: which cells are entries, and filling their holes."""
