"""What held-out cells say about a table's mixtures: their shares, corrections, errors and calibration."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.fitting.self_check import losing
from matfill.fitting.tables.donors_fit import fit_donors
from matfill.fitting.tables.table import Learned, Table
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Check
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.ensemble import Ensemble
from matfill.tables.margins import CategoryMargin

_SPREAD = 0.2  # how far the best shares of one table's columns lie apart
_CLEAR = 1.0  # standard errors. A fit to unrelated columns does worse than the mean, so chance seldom gives this gain
_MOST_DOUBT = 0.5  # beyond this the mode would nearly always win, though weak evidence picks better labels


class Held(NamedTuple):
    """The rows that have `hidden` cells, and their moments under the plain Gaussian and under two mixtures."""

    entries: Array
    hidden: Array
    plain: Moments
    first: Moments
    second: Moments

    @classmethod
    def joined(cls, parts: list[Held]) -> Held:
        entries, hidden, *moments = zip(*parts, strict=True)
        whole = (Moments(*map(np.concatenate, zip(*each, strict=True))) for each in moments)
        return cls(np.concatenate(entries), np.concatenate(hidden), *whole)

    def blended(self, encoding: Encoding, shares: Array) -> Moments:
        mixed = encoding.blended(self.first, self.second, np.full(len(shares), 0.5))
        return encoding.blended(self.plain, mixed, shares)


def best_shares(encoding: Encoding, held: Held, members: int) -> Array:
    """The plain Gaussian's share of each column's estimates, by least squares, beside an average of `members` mixtures.

    That average is steadier than the two mixtures at hand, by an amount that their difference shows.
    """
    sums = np.zeros((2, len(encoding.margins)))
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows, margin = np.flatnonzero(held.hidden[:, j]), encoding.margins[j]
        truth, (plain, a, b) = margin.targets(held.entries[rows, j]), (encoding.estimates(j, m)[rows] for m in held[2:])
        step, error = (a + b) / 2 - plain, truth - plain
        noise = np.mean((error - step / 2) ** 2) + 1e-12
        steady = np.sum(step**2) - np.sum((a - b) ** 2) * (1 / 4 - 1 / (2 * members))
        sums[:, j] = np.sum(step * error) / noise, max(steady, np.sum(step**2) / 3) / noise
    gain, weight = sums
    common = np.clip((gain.sum() + 0.5) / (weight.sum() + 1), 0, 1)
    return 1 - np.clip((gain + common / _SPREAD**2) / (weight + 1 / _SPREAD**2), 0, 1)


def _squared_errors(encoding: Encoding, held: Held, moments: Moments) -> tuple[Array, Array, Array]:
    """For each held-out cell: its column, and the errors of the fit and of the column's mean. A label's is Brier's."""
    found = [np.zeros((3, 0))]
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows = np.flatnonzero(held.hidden[:, j])
        values = held.entries[rows, j]
        if margin := encoding.categorical.get(j):
            truth = margin.indicators(values)
            errors = [
                np.sum((truth - each) ** 2, axis=1) / 2
                for each in (moments.chances[rows, encoding.groups[j]], margin.shares)
            ]
        else:
            errors = [(values - each) ** 2 for each in (encoding.expected(j, moments, rows), encoding.margins[j].mean)]
        found.append(np.array([np.full(len(rows), j), *errors]))
    cols, own, trivial = np.hstack(found)
    return cols.astype(int), own, trivial


def plain_loss(encoding: Encoding, held: Held) -> float:
    """The mean over columns of the plain Gaussian's RMSE, in that of the column's mean."""
    cols, own, trivial = _squared_errors(encoding, held, held.plain)
    own, trivial, n = (np.bincount(cols, each) for each in (own, trivial, None))
    varied = trivial > 0
    return float(np.sqrt(own[varied] / trivial[varied]) @ n[varied] / max(n[varied].sum(), 1))


def _calibration(table: Table, encoding: Encoding, held: Held, moments: Moments) -> Calibration:
    errors: dict[str, list[Array]] = {}
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows, margin = np.flatnonzero(held.hidden[:, j]), encoding.margins[j]
        if table.types[j].kind == "category":
            continue
        if isinstance(margin, CategoryMargin):
            group = margin.group[np.searchsorted(margin.values, held.entries[rows, j])]
            errors.setdefault("paired", []).append(1 - moments.chances[rows, encoding.groups[j].start + group])
        elif len(margin.values) > 3:  # or it is constant
            mean, deviation = encoding.gaussian(j, moments, rows)
            errors.setdefault("scattered", []).append(
                np.abs(margin.encode(held.entries[rows, j])[:, 0] - mean) / deviation
            )
    return Calibration(
        {kind: Scores(np.sort(np.concatenate(each)).astype(np.float32)) for kind, each in errors.items()}
    )


def _doubted(encoding: Encoding, held: Held, moments: Moments) -> tuple[Array, Moments]:
    """For each column of labels, the share of its frequencies that gives its chances the best Brier score."""
    doubt, chances = np.zeros(len(encoding.margins)), moments.chances.copy()
    for j, margin in encoding.categorical.items():
        rows, own = np.flatnonzero(held.hidden[:, j]), chances[:, encoding.groups[j]]
        own[:] = margin.adjusted(own + 1e-300)
        step, error = margin.shares - own[rows], margin.indicators(held.entries[rows, j]) - own[rows]
        doubt[j] = np.clip(np.sum(step * error) / (np.sum(step**2) + 1), 0, _MOST_DOUBT)
        own += doubt[j] * (margin.shares - own)
    return doubt, moments._replace(chances=chances)


def _stretched(table: Table, encoding: Encoding, held: Held, moments: Moments) -> Encoding:
    margins, censored = list(encoding.margins), table.censored
    for j, margin in enumerate(margins):
        if len(rows := np.flatnonzero(held.hidden[:, j])) < 2:
            continue
        if isinstance(margin, CategoryMargin):
            margins[j] = margin.stretched(moments.chances[rows, encoding.groups[j]], held.entries[rows, j])
        elif margin.skewed and not censored[j]:
            margins[j] = margin.stretched(encoding.expected(j, moments, rows), held.entries[rows, j], table.tail(j))
    return Encoding(margins, encoding.order)


def _informative(encoding: Encoding, held: Held, moments: Moments) -> Array:
    """The columns whose latent errors are clearly less than their mean's. A long tail hides that in their own units."""
    clear = np.zeros(len(encoding.margins), bool)
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows = np.flatnonzero(held.hidden[:, j])
        truth = encoding.margins[j].targets(held.entries[rows, j])
        gains = np.sum((truth - truth.mean(axis=0)) ** 2 - (truth - encoding.estimates(j, moments)[rows]) ** 2, axis=1)
        clear[j] = gains.sum() > _CLEAR * np.linalg.norm(gains)
    return clear


def _variances(table: Table, encoding: Encoding, columns: Array) -> Array:
    """The mean's squared error over all the known cells of these columns, as `_squared_errors` measures it."""
    out = np.zeros(len(columns))
    for j in np.flatnonzero(columns).tolist():
        margin = encoding.categorical.get(j)
        out[j] = (1 - margin.shares @ margin.shares) / 2 if margin else np.nanvar(table.entries[:, j])
    return out


def checked(table: Table, ensemble: Ensemble, held: Held, steps: int) -> Learned:
    moments, width = held.blended(ensemble.encoding, ensemble.shares), len(table.types)
    ensemble = replace(
        ensemble, donors=fit_donors(table, ensemble, held.entries, held.hidden, held.plain.mean, moments)
    )
    encoding = _stretched(table, ensemble.encoding, held, moments)
    doubt, moments = _doubted(encoding, held, moments)
    ensemble, (cols, own, trivial) = replace(ensemble, encoding=encoding), _squared_errors(encoding, held, moments)
    n, known = np.bincount(cols, minlength=width), np.maximum(np.sum(~np.isnan(table.entries), axis=0), 2)
    trivial = trivial * (known / (known - 1))[cols] ** 2  # as from a mean without the cell itself
    sums = np.bincount(cols, trivial, width)
    at_mean, unit = np.zeros(width, bool), (sums / np.maximum(n, 1) + 1e-300)[cols]
    at_mean[n > 0] = losing(cols, own / unit, trivial / unit, n > 0) if len(cols) else False
    at_mean &= [kind.levels is None for kind in table.types]  # weak evidence still picks better labels than the mode
    at_mean &= ~_informative(encoding, held, moments)
    at_mean &= ~table.censored  # its mean is that of the values above the limit
    # A column's held-out cells may all have its usual value, and then their spread is no measure of an error.
    weights = (sums > 0) / (np.maximum(sums / np.maximum(n, 1), _variances(table, encoding, n > 0)) + 1e-300)
    excess = (np.bincount(cols, own, width) - sums) * weights
    if excess[~at_mean].sum() > 0:  # a fit that loses as a whole has no claim to the benefit of the doubt
        at_mean |= (excess > 0) & ~table.censored
    own, check = np.where(at_mean[cols], trivial, own), None
    if weights.any():
        ratio = np.bincount(cols, own, width) @ weights / (sums @ weights)
        check = Check(float(np.sqrt(ratio)), 1.0, int(n[sums > 0].sum()), True)
    errors = np.sqrt(np.bincount(cols, own, width) / np.maximum(n, 1))
    return Learned(
        ensemble, _calibration(table, encoding, held, moments), np.maximum(doubt, at_mean), errors, check, steps
    )
