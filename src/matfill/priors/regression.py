"""The Gaussian prior on one side's row vectors, learned from the data."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import row_spans
from matfill.priors.base import WIDEST_LOGITS, Lines, Prior
from matfill.priors.cold_start import ColdStart, WarmStart
from matfill.priors.design import build_design
from matfill.priors.pattern import count_feature

_FIRST_STRENGTH = 0.1  # the share of a new coordinate's variance that a family of features is expected to explain
_FEW_FEATURES = 4  # the constant, the count and what a random pattern gives
_MOMENTUM = 0.35  # the share of the last step on W that is repeated. It cancels a mild zigzag; more would overshoot
# The share of a Jacobi step that is taken at first, its factor whenever a zigzag grows, and a floor to keep W moving.
_FIRST_DAMPING, _DAMPING_FALL, _LEAST_DAMPING = 0.6, 0.7, 0.1
# Variances are drawn together as if by this many degrees of freedom: a group's to its family's, and
# one coordinate's to its group's.
_FAMILY_STRENGTH, _GROUP_STRENGTH = 10, 3
_CONSTANT_STRENGTH = 100  # times a coordinate's mean square, which leaves the constant all but free
# Limits on the correction for leaving a row out, which would explode for a row that has a feature to itself.
_MOST_LEVERAGE, _MOST_INFLUENCE = 0.8, 4


class RegressionPrior(Prior):
    """Row i is N(W' f_i, diag(variance)), and W[f, k] is N(0, strength[group of f, k]).

    W is inferred jointly with the rows: a row counts in the regression only as far as its entries
    have determined it. Treating rows as known, as plain mean field does, loses exactly the weak
    components that only features can reveal.
    """

    uses_pattern = True

    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        derived = [count_feature(lines.counts, self.prior_count), lines.pattern[0]] if lines.pattern else []
        design = self.design = build_design(lines.counts, lines.features, derived, lines.workers)
        # A row's pattern features are the sum of `by_partner` over its entries, over the root of their count.
        self._by_partner, self.lines = lines.pattern and lines.pattern[1], replace(lines, pattern=None)
        self._members = np.eye(len(design.family))[design.group].T
        self._kin = np.eye(design.family.max() + 1)[design.family].T
        self._damping, self._last_gain = _FIRST_DAMPING, np.inf
        self.strength = np.zeros((len(design.family), 0))
        self.weights = self.weight_variance = self._last_step = np.zeros((len(design.group), 0))

    @property
    def informative(self) -> bool:
        return len(self.weights) > _FEW_FEATURES

    def offsets(self) -> Array:
        return self.design.columns @ self.weights[:, 0]

    def mean(self) -> Array:
        return self.lines.workers.product(self.design.columns, self.weights)

    def cold_start(self) -> ColdStart:
        design, (raw, known) = self.design, self.design.cold.shape
        # Each part of the rows' prior means is a linear map of the raw features, so their moments say all about it.
        given, derived = (design.basis[:, part] @ self.weights[part] for part in (slice(known), slice(known, None)))
        average, covariance = design.moments[0], design.moments - np.outer(design.moments[0], design.moments[0])
        mean, typical = design.cold @ self.weights[:known], average @ derived
        mean[0] += typical
        variance = self.variance + np.sum(design.basis * (design.moments @ design.basis), axis=0) @ self.weight_variance
        if raw == len(derived):
            return ColdStart(mean, variance)
        # The later columns are the raw features less what the user's explain. That part is found
        # by regression on the cold means, which spares a model from keeping every id's features.
        explained, effect = derived[:raw], derived[raw:]
        joint = given.T @ covariance
        by_features = np.linalg.lstsq(joint @ given, joint[:, :raw] @ explained, rcond=1e-5)[0] * (known > 1)
        by_count = np.array([average[:raw] @ explained - typical - design.centre[raw:] @ effect, effect[0]])
        by_partner = np.zeros((0, len(variance)), np.float32)
        if self._by_partner is not None and len(effect) > 1:
            by_partner = self.lines.workers.product(self._by_partner, effect[1:])
        counts = int(self.lines.counts.min()), int(self.lines.counts.max())
        warm = WarmStart(by_count, by_partner, by_features, counts, variance, self.prior_count)
        return ColdStart(mean, variance + np.sum(derived * (covariance @ derived), axis=0), warm)

    def left_out_means(self, mean: Array, variance: Array) -> Array:
        """Each row's prior mean from the user's features, as if the row had had no say in W."""
        known = slice(self.design.cold.shape[1])

        def left_out(rows: slice) -> Array:
            columns = self.design.columns[rows]
            influence = columns[:, known] ** 2 @ (self.weight_variance[known] / self.variance)
            leverage = np.clip(influence * (1 - variance[rows] / self.variance), 0, _MOST_LEVERAGE)
            correction = np.minimum(influence, _MOST_INFLUENCE) / (1 - leverage)
            return columns[:, known] @ self.weights[known] - correction * (mean[rows] - columns @ self.weights)

        return self.lines.workers.fill(np.empty_like(mean), left_out)

    def grow(self, variance: Array) -> None:
        """Add coordinates that no feature predicts yet."""
        self.weights, self.weight_variance, self._last_step = (
            np.hstack([array, np.zeros((len(array), len(variance)))])
            for array in (self.weights, self.weight_variance, self._last_step)
        )
        self.variance = np.concatenate([self.variance, variance])
        share = _FIRST_STRENGTH / self._kin.sum(axis=1)[self.design.family]
        self.strength = np.hstack([self.strength, np.outer(share, variance)])

    def change_basis(self, basis: Array) -> None:
        """Follow the rows through z -> z @ basis."""
        self.weights, self._last_step = self.weights @ basis, self._last_step @ basis
        self.variance, self.weight_variance, self.strength = (
            array @ basis**2 for array in (self.variance, self.weight_variance, self.strength)
        )

    def learn(self, mean: Array, variance: Array, expected: Array) -> None:
        """One step on every parameter, from the rows' posterior and their prior means `expected`.

        `mean` moves along with W, in place.
        """
        columns, n, workers = self.design.columns, len(mean), self.lines.workers
        precision = (1 / self.variance).astype(mean.dtype)

        def gather(rows: slice) -> tuple[Array, ...]:
            undecided = variance[rows] * precision  # the share of each coordinate that the entries leave to the prior
            decided = np.maximum(1 - undecided, 1e-9).astype(np.float32, copy=False)
            deviation = (mean[rows] - expected[rows]).astype(np.float32, copy=False)
            powers = (np.einsum("ik,ik->k", each, each).astype(float) for each in (mean[rows], deviation))
            own = columns[rows].T
            return np.square(own) @ decided, own @ deviation, *powers, np.einsum("ik->k", undecided)

        data, slope, power, scatter, undecided = workers.total(gather, *mean.shape)
        self.strength[0] = _CONSTANT_STRENGTH * (self.variance + power / n)
        ridge = self.variance / self.strength[self.design.group]

        # A Jacobi step on W. It ignores how coordinates interact, so it can overshoot. Momentum
        # cancels a mild zigzag, and one that grows is damped.
        curvature, gradient = data + ridge, slope - ridge * self.weights
        if np.sum(gradient * self._last_step / self.variance) < -self._last_gain:
            self._damping = max(_DAMPING_FALL * self._damping, _LEAST_DAMPING)
        step = self._damping * gradient / curvature + _MOMENTUM * self._last_step
        self._last_step, self._last_gain = step, abs(np.sum(gradient * step / self.variance))
        self.weights = self.weights + step

        moves = (step * precision).astype(np.float32)

        def follow(rows: slice) -> None:
            mean[rows] += variance[rows] * (columns[rows] @ moves)

        workers.map(follow, row_spans(*mean.shape))

        # MacKay's update for the strengths, and EM for the variances.
        fitted = data / curvature
        energy, freedom = self._members @ self.weights**2 / self.variance, self._members @ fitted
        family = (self._kin @ energy.sum(axis=1) + 1e-9) / (self._kin @ freedom.sum(axis=1) + 1e-9)
        group = (energy.sum(axis=1) + _FAMILY_STRENGTH * family[self.design.family]) / (
            freedom.sum(axis=1) + _FAMILY_STRENGTH
        )
        self.strength = (
            self.variance * (energy + _GROUP_STRENGTH * np.maximum(group, 1e-6)[:, None]) / (freedom + _GROUP_STRENGTH)
        )
        self.weight_variance = self.variance / curvature
        self.variance = np.maximum((scatter + self.variance * (undecided + fitted.sum(axis=0))) / n, 1e-16)

    def temper(self, offsets: int, noise: float, logits: bool) -> None:
        super().temper(offsets, noise, logits)
        if logits:
            self.strength = np.minimum(self.strength, WIDEST_LOGITS)
