"""Linear parameterizations of the two factors."""
