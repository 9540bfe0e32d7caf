"""Opening saved models of every format."""
