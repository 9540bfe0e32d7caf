"""Side information about rows and columns, encoded as numbers."""
