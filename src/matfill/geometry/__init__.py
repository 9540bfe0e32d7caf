"""Points from their distances, and valid correlation matrices. Everything here goes by position, without ids."""
