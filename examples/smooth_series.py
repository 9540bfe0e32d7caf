"""A structure of your own: time series whose factors are smooth, because they are made of splines."""

import numpy as np
from scipy.interpolate import BSpline

import matfill


class Smooth(matfill.Structure):
    """M = A (S B)', where the columns of S are cubic B-splines over the matrix's columns."""

    def bind(self, shape, rank):
        knots = np.r_[0, 0, 0, np.linspace(0, 1, 10), 1, 1, 1]
        splines = BSpline.design_matrix(np.linspace(0, 1, shape[1]), knots, 3)

        def factors(theta):
            a, b = np.split(theta.reshape(-1, rank), [shape[0]])
            return a, splines @ b

        def adjoint(dx, dy):
            return np.concatenate([dx, splines.T @ dy]).ravel()

        return matfill.Parameterization((shape[0] + splines.shape[1]) * rank, factors, adjoint)


matfill.check_structure(Smooth())

rng, time = np.random.default_rng(0), np.linspace(0, 1, 300)
truth = rng.normal(size=(40, 2)) @ np.array([np.sin(7 * time), np.cos(4 * time)])
sensors = np.where(rng.random(truth.shape) < 0.06, truth + 0.1 * rng.normal(size=truth.shape), np.nan)

smooth, plain = (np.std(matfill.complete(sensors, structure=each).to_dense() - truth) for each in (Smooth(), None))
print(f"RMSE with smooth factors {smooth:.3f}, without {plain:.3f}")
assert smooth < plain / 4
