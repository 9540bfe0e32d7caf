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


def _drawn_below(mean: Array, deviation: Array, limit: Array, share: Array) -> Array:
    """The quantiles at `share` of Gaussians that are known to lie below `limit`."""
    from scipy.special import log_ndtr, ndtri_exp

    return np.minimum(mean + deviation * ndtri_exp(np.log(share) + log_ndtr((limit - mean) / deviation)), limit)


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
    return Learned(
        factors, posterior.calibration, np.zeros(len(errors), bool), errors, model.info.check, model.info.iterations
    )
