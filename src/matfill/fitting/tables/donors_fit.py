"""Choosing, on held-out cells, the columns whose shared values say more about another than the mixtures saw."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.fitting.tables.table import Table
from matfill.tables.donors import Donors, evidence
from matfill.tables.encoding import Moments
from matfill.tables.ensemble import Ensemble
from matfill.tables.margins import CategoryMargin

_SCREENED = 2000  # held-out cells of a column on which its keys are looked for
# A key is worth a trial if the errors of neighbouring cells correlate by some standard errors. In a table of the first
# many rows a trial is cheap. In one of the second it is dear, and any effect that matters is plain to see.
_ROWS, _HINTS = (1000, 5000), (1.5, 3.3)
_TRIED = 3  # keys for each column. Five gain 0.2% on the corpus, and take twice as long
_REACHES, _PRIORS, _SLOPES = (0, 1, 3, 10, 30), np.array([0, 0.3, 1, 3, 10, 30]), (0.0, 0.5, 1.0)  # see `Donors`
_CLEAR = 2.2  # standard errors of the gain. Many settings are tried, so chance often gives less
_LEAST_GAIN = 0.02  # of the squared error; less is not worth keeping the rows for
_MOST_EXPLAINED = 0.999  # so that an interval keeps some width


class _Cells(NamedTuple):
    """Held-out cells of one column, as one key sees them. `own` is their `evidence`."""

    keys: Array
    own: Array
    errors: Array
    plain: Array


def _hints(keys: Array, errors: Array, ordered: Array) -> Array:
    """For each column of `keys`, the z-score of the correlation between the errors of rows that it puts side by side.

    Such rows have equal keys, or neighbouring ones if the column is `ordered`.
    """
    errors = errors / np.sqrt(np.linalg.norm(errors, axis=1, keepdims=True) + 1e-300)  # or a few would decide
    errors -= errors.mean(axis=0)
    order = np.argsort(keys, axis=0, kind="stable")
    steps, errors = np.diff(np.take_along_axis(keys, order, 0), axis=0), errors[order]
    products = np.einsum("ikg,ikg->ik", errors[1:], errors[:-1])
    products = np.array([products * (steps == 0), products * ((steps >= 0) & ordered)])
    return np.max(products.sum(axis=1) / (np.linalg.norm(products, axis=1) + 1e-300), axis=0)


def _is_clear(gains: Array) -> bool:
    """Whether these cells' absolute errors fell by more than chance. Squared ones would let a few cells decide."""
    return bool(gains.sum() > _CLEAR * np.linalg.norm(gains))


def _tuned(donors: Donors, cells: _Cells, ordered: bool) -> Donors | None:
    """With the settings that give the least squared error, if that is clearly less than without donors."""
    best, most, numeric = None, _LEAST_GAIN * np.sum(cells.errors**2), not isinstance(donors.margin, CategoryMargin)
    for reach in _REACHES if ordered else (0,):
        found, n, mean = donors.near(cells.keys, reach, cells.own)
        errors, trust = cells.errors[found], n / (n + _PRIORS[:, None])
        estimates = cells.own[found, : errors.shape[1]] - errors
        for slope in _SLOPES if numeric else (0.0,):
            step = donors.donated(mean, cells.plain[found], slope) - estimates
            along, square = trust * np.sum(step * errors, axis=1), trust**2 * np.sum(step**2, axis=1)
            shares = np.clip(along.sum(axis=1) / (square.sum(axis=1) + 1e-300), 0, 1)[:, None]
            gains = 2 * shares * along - shares**2 * square  # by prior and cell
            at = np.argmax(gains.sum(axis=1).round(9))
            if (gain := gains[at].sum()) > most * (1 + 1e-9):
                before = np.sum(errors**2, axis=1)
                most, best = gain, None
                if _is_clear(np.sqrt(before) - np.sqrt(np.maximum(before - gains[at], 0))):
                    explained = float(min(gain / (trust[at] @ before), _MOST_EXPLAINED) * numeric)
                    prior, share = float(_PRIORS[at]), float(shares[at, 0])
                    best = replace(donors, reach=reach, prior=prior, share=share, slope=slope, explained=explained)
    return best


def _plain_estimates(ensemble: Ensemble, entries: Array) -> Callable[[int, Array], Array]:
    """A function that estimates column j of some of these rows from the rest of each, by the plain Gaussian."""
    encoding = ensemble.encoding
    encoded = cache(lambda: encoding.encode(entries))

    def estimates(j: int, rows: Array) -> Array:
        if j in encoding.categorical:
            return np.zeros(len(rows))
        latent = encoded()[rows]
        latent[:, encoding.first[j]] = np.nan
        return ensemble.left_out(rows, latent, None).mean[:, encoding.first[j]]

    return estimates


def fit_donors(
    table: Table, ensemble: Ensemble, entries: Array, hidden: Array, plain: Array, moments: Moments
) -> list[Donors]:
    """For the `hidden` cells of some of the table's `entries`, whose `moments` are updated in place.

    A column's best key comes last, so that it overrules the others in the rows that know it.
    """
    encoding, order, rng, found = ensemble.encoding, table.order, np.random.default_rng(0), []
    ordered, keys = np.array([kind.kind != "category" for kind in table.types]), np.where(hidden, np.nan, entries)
    in_table, in_held = _plain_estimates(ensemble, table.entries), _plain_estimates(ensemble, entries)
    for j in order[((hidden.sum(axis=0) > 0) & ~table.censored)[order]].tolist():
        rows, margin, estimates = np.flatnonzero(hidden[:, j]), encoding.margins[j], encoding.estimates(j, moments)
        truth = margin.targets(entries[rows, j])
        # Shuffled, since the order of the rows must say nothing.
        some = rng.permutation(len(rows))[:_SCREENED]
        hints = _hints(keys[rows[some]][:, order], (truth - estimates[rows])[some], ordered[order]).round(6)
        best = np.argsort(-hints, kind="stable")[:_TRIED]
        if not len(best := best[hints[best] > np.interp(len(table.entries), _ROWS, _HINTS)]):
            continue
        known = np.flatnonzero(~np.isnan(table.entries[:, j]))
        given, own = (table.entries[known, j], in_table(j, known)), evidence(margin, entries[rows, j], in_held(j, rows))
        for key in order[best[::-1]].tolist():
            theirs = table.entries[known, key]
            by_key = np.argsort(theirs, kind="stable")[: np.sum(~np.isnan(theirs))]
            cells = _Cells(keys[rows, key], own, truth - estimates[rows], plain[rows, encoding.first[j]])
            untuned = Donors(j, key, margin, theirs[by_key], given[0][by_key], given[1][by_key])
            if donors := _tuned(untuned, cells, ordered[key]):
                donors.update(encoding, moments, plain, rows, cells.keys, own)
                found.append(donors)
    return found
