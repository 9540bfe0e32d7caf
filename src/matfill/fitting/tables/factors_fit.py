"""Fitting low-rank factors to a table's latent columns, for tables that are too wide for mixtures."""

from dataclasses import replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import order
from matfill.data.observations import Observations
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.fitting.tables.table import Learned, Table
from matfill.likelihoods.columns import Columns
from matfill.model.table_factors import TableFactors
from matfill.tables.encoding import Encoding
from matfill.tables.margins import NumericMargin

_ROUNDS = 4  # of EM, in which each hole below a limit takes a drawn value. Its mean would understate the noise

_PARTS, _ROWS = (
    5,
    4000,
)  # a pass hides this part of the columns of labels, each of which is learned from about this many rows


def _drawn_below(mean: Array, deviation: Array, limit: Array, share: Array) -> Array:
    """The quantiles at `share` of Gaussians that are known to lie below `limit`."""
    from scipy.special import log_ndtr, ndtri_exp

    return np.minimum(mean + deviation * ndtri_exp(np.log(share) + log_ndtr((limit - mean) / deviation)), limit)


def _discriminant(indicators: Array, factors: Array) -> Array:
    """Linear discriminant analysis of labels on their rows' factors: the log odds of each group against the last.

    An estimated indicator is linear in the row, so by itself it never favours a class that lies between two others.
    """
    (n, groups), centre, counts = indicators.shape, factors.mean(axis=0), indicators.sum(axis=0) + 0.5
    variances, axes = np.linalg.eigh((factors - centre).T @ (factors - centre) / n)
    varied = variances > 1e-9 * variances[-1] + 1e-20
    whitening = axes[:, varied] / np.sqrt(variances[varied])
    means = indicators.T @ (factors - centre) @ whitening / counts[:, None]
    # As James and Stein would: on each axis, chance alone gives the groups a chi-square of `groups - 1`.
    means *= np.maximum(1 - (groups - 1) / (counts @ means**2 + 1e-300), 0)
    rank = means.shape[1]  # as many rows again tie the covariance within groups to the whole
    slopes = np.linalg.solve(np.eye(rank) - means.T * counts @ means / (n + groups + rank), means.T)
    intercepts = np.log(counts) - np.sum(means.T * slopes, axis=0) / 2 - centre @ whitening @ slopes
    weights = np.vstack([whitening @ slopes, intercepts])
    return weights[:, :-1] - weights[:, -1:]


def _with_discriminants(factors: TableFactors, entries: Array) -> TableFactors:
    """Learned on rows from which the label was hidden, since it would pull the row's factor towards itself."""
    encoding, labels = factors.encoding, list(factors.encoding.categorical)
    latent, odds = encoding.encode(entries), np.zeros((factors.posterior.sides[0].factor.shape[1] + 1, encoding.width))
    for part in (labels[at::_PARTS] for at in range(min(_PARTS, len(labels)))):
        others = factors.for_rows(np.where(np.isin(encoding.owner, part), np.nan, latent))
        rows = others.posterior.sides[0].factor[others.first : others.first + len(entries)]
        for j in part:
            known, margin = ~np.isnan(entries[:, j]), encoding.categorical[j]
            odds[:, encoding.span(j)] = _discriminant(margin.indicators(entries[known, j]), rows[known])
    return replace(factors, odds=odds)


def _with_labels(table: Table, encoding: Encoding, observations: Observations) -> Array:
    """Enough rows to learn each column of labels from, in the order of their ids."""
    rows = order(observations.row_ids)
    known = ~np.isnan(table.entries[:, list(encoding.categorical)][rows])
    step = 1 + known.sum(axis=0) // _ROWS
    return rows[np.any(known & ((np.cumsum(known, axis=0) - 1) % step == 0), axis=1)]


def fit_factors(table: Table, encoding: Encoding, observations: Observations, plan: Plan) -> Learned:
    latent, limits = encoding.encode(table.entries), encoding.encode_limits(table.limits)
    limits = np.full(latent.shape, np.inf) if limits is None else limits
    censored, weights = np.nonzero(np.isfinite(limits)), np.ones(table.entries.shape)
    if observations.weights is not None:
        weights[:] = np.median(observations.weights)
        weights[observations.rows, observations.cols] = observations.weights
    rows, cols = np.nonzero(~np.isnan(latent) | np.isfinite(limits))
    given = None if observations.weights is None else weights[rows, encoding.owner[cols]]
    ids, moments = (observations.row_ids, pd.RangeIndex(encoding.width)), (np.zeros(1), np.ones(1))
    columns = replace(Columns.plain(), likelihood=plan.likelihood)
    rng, places = np.random.default_rng(plan.seed), np.argsort(order(observations.row_ids))[censored[0]]
    turn = np.argsort(np.lexsort([censored[1], places]))  # so that the order of the rows has no part in the draws
    for left in reversed(range(_ROUNDS if len(censored[0]) else 1)):
        latent[censored] = _drawn_below(*moments, limits[censored], rng.uniform(0.005, 0.995, len(turn))[turn])
        entries = Observations.from_codes(rows, cols, latent[rows, cols], given, ids)
        model = fit(InMemory(entries, len(entries)), replace(plan, columns=columns, start=None, calibrate=not left))
        posterior = model._posterior
        moments = posterior.estimate_at(*censored), posterior.deviation_at(*censored) + 1e-12
    spans = [
        np.ptp(each.decode(np.array([-0.5, 0.5])) if isinstance(each, NumericMargin) else each.values)
        for each in encoding.margins
    ]
    factors, errors = TableFactors(encoding, posterior, model.rank), model._errors()[encoding.first[:-1]] * spans
    factors = _with_discriminants(factors, table.entries[_with_labels(table, encoding, observations)])
    return Learned(
        factors, posterior.calibration, np.zeros(len(errors), bool), errors, model.info.check, model.info.iterations
    )
