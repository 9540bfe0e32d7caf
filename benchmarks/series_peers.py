"""The peers for series and panels, written from their papers."""

import numpy as np
from scipy.optimize import nnls


def _shrunk(matrix, threshold, kept):
    """Soft-threshold all singular values but the `kept` largest. A wide matrix goes through its Gram matrix."""
    values, vectors = np.linalg.eigh(matrix @ matrix.T)
    sizes, vectors = np.sqrt(np.maximum(values[::-1], 1e-300)), vectors[:, ::-1]
    factors = np.where(np.arange(len(sizes)) < kept, 1.0, 1 - threshold / sizes)[sizes > threshold]
    vectors = vectors[:, : len(factors)]
    return (vectors * factors) @ (vectors.T @ matrix)


def lrtc_tnn(series, period, rho=1e-5, theta=0.1, iterations=100, tolerance=1e-4):
    """Chen, Yang and Sun (2020): ADMM on the truncated nuclear norms of the sensor x time of day x day tensor."""
    tensor = series.reshape(-1, period, series.shape[1]).transpose(2, 1, 0)
    holes, filled = np.isnan(tensor), np.nan_to_num(tensor)
    parts, duals, last, size = (
        np.zeros((3, *tensor.shape)),
        np.zeros((3, *tensor.shape)),
        filled,
        np.linalg.norm(filled),
    )
    for _ in range(iterations):
        rho = min(1.05 * rho, 1e5)
        for mode, n in enumerate(tensor.shape):
            unfolded = np.moveaxis(filled - duals[mode] / rho, mode, 0)
            low = _shrunk(unfolded.reshape(n, -1), 1 / (3 * rho), np.ceil(theta * n))
            parts[mode] = np.moveaxis(low.reshape(unfolded.shape), 0, mode)
        estimate = parts.mean(axis=0)
        filled = np.where(holes, estimate + duals.mean(axis=0) / rho, filled)
        duals += rho * (parts - filled)
        if np.linalg.norm(estimate - last) < tolerance * size:
            break
        last = estimate
    return estimate.transpose(2, 1, 0).reshape(series.shape)


def _convex_weights(columns, target, ridge):
    """Non-negative weights that sum to 1, beside a free intercept."""
    columns, target, n = columns - columns.mean(axis=0), target - target.mean(), columns.shape[1]
    heavy = 1e3 * np.abs(columns).max()
    system = np.vstack([columns, ridge * np.eye(n), np.full(n, heavy)])
    return nnls(system, np.r_[target, np.zeros(n), heavy], maxiter=10_000)[0]


def synthetic_did(controls, treated, before):
    """The effect on one unit by Arkhangelsky et al. (2021). `controls` has a row for each step."""
    noise, after = np.diff(controls[:before], axis=0).std(), len(controls) - before
    units = _convex_weights(controls[:before], treated[:before], after**0.25 * noise * np.sqrt(before))
    times = _convex_weights(controls[:before].T, controls[before:].mean(axis=0), 1e-6 * noise)
    gap = treated - controls @ units
    return gap[before:].mean() - times @ gap[:before]
