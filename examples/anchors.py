"""An affine structure from two sparse matrices: a kernel of which some points, the anchors, are known."""

import numpy as np
import scipy.sparse

import matfill

rng, n, anchors = np.random.default_rng(0), 80, 4
points = rng.normal(size=(n, 3))
rows, cols = matfill.theory.sample_symmetric(n, 0.3)
kernel = matfill.Observations.from_positions(rows, cols, np.sum(points[rows] * points[cols], axis=1), (n, n))

known = np.where(np.arange(n)[:, None] < anchors, points, 0)
free = scipy.sparse.eye_array(3 * n, 3 * (n - anchors), k=-3 * anchors)  # theta fills the rows after the anchors
structure = matfill.Linear(free, free, rank=3, constant=(known, known))
matfill.check_structure(structure)

# The anchors pin down the rotation, so the factor is the points themselves.
error = np.abs(matfill.complete(kernel, structure=structure).factors[0] - points).max()
print(f"The points are recovered to {error:.0e}")
assert error < 1e-8
