"""Getting entries ready for a solver."""
