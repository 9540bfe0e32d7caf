"""What is chosen for races alone: from which end their places are given, and how sure a forecast may be."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.likelihoods.bernoulli import moderation
from matfill.ranking.game_weights import Refit, clear_gain, faded, origins
from matfill.ranking.games import Games
from matfill.ranking.scoring import Fit

_EVEN = 1e-3  # of log likelihood in a race. Races of two are the same from both ends, but for rounding
_SHARPNESS = np.geomspace(0.25, 2, 31)  # the factors that are tried
_RIVALS, _PAIRS = 30, 10**5  # the pairs of a forecast, for each entrant and in all; every pair would take too long
# Points at which the chances of a win are summed, and how far beyond the scores they reach. Past that, Gumbel's
# distribution has less than a millionth.
_GRID, _REACH, _NODES = 600, 14.0, 15


def from_better_end(races: Games, fit: Refit) -> Games:
    """From the back, if that explains them clearly better. Both ways have the same unknowns, so nothing is held out.

    From the front, a strong entrant who comes last loses at every stage. From the back, entrants drop out in turn, and
    it loses at one stage only. That suits races with accidents.
    """
    assert races.contest is not None
    backward = replace(races.take(np.lexsort((-races.outcome, races.contest))), backward=True)
    race = np.unique(races.contest, return_inverse=True)[1]
    gains = np.bincount(race, fit(races).losses(races) - fit(backward).losses(backward))
    return backward if clear_gain(gains - _EVEN) else races


def rivals(races: Games) -> Pair:
    """A sample of the pairs of entrants who came in different positions of one race. Each has the earlier row first."""
    assert races.contest is not None
    first = np.repeat(np.arange(len(races)), _RIVALS)[:: 1 + len(races) * _RIVALS // _PAIRS]
    opens, stops = (np.searchsorted(races.contest, races.contest[first], side) for side in ("left", "right"))
    second = np.random.default_rng(0).integers(opens, stops)
    ahead = (first < second) & (races.outcome[first] != races.outcome[second])
    return first[ahead], second[ahead]


def _forecasts(earlier: Fit, test: Games) -> Pair:
    """For pairs of entrants in one race, the logit that was given to the order in which they came; and that race."""
    assert test.contest is not None
    mean, variance = earlier.scoring.measure(test).regressors.map(lambda _, *both: both, *earlier.forecast())
    first, second = rivals(test)
    logit = (mean[first] - mean[second]) * moderation(variance[first] + variance[second])
    return logit, np.unique(test.contest[first], return_inverse=True)[1]


def _best_factor(logit: Array) -> float:
    return float(min(_SHARPNESS, key=lambda factor: np.logaddexp(0, -factor * logit).sum())) if logit.any() else 1.0


def forecast_losses(earlier: Fit, test: Games) -> Array:
    """Of each race's pairs, at the best `sharpness`. So a fit is judged as its forecasts will be made."""
    logit, race = _forecasts(earlier, test)
    return np.bincount(race, np.logaddexp(0, -_best_factor(logit) * logit))


def sharpness(races: Games, half_life: float, earlier: list[Refit]) -> float:
    """The factor on differences of scores with which earlier races best predict who is ahead in the next ones.

    The fit explains whole orders of the past. That leaves open how often the better of two will be ahead later on.
    """
    splits = zip(origins(races), earlier, strict=True)
    best = [_best_factor(_forecasts(fit(faded(train, half_life)), test)[0]) for (train, test), fit in splits]
    return float(np.exp(np.log([1, *best]).mean()))  # the model itself counts as much as one forecast


def winning_chances(mean: Array, variance: Array, backward: bool) -> Array:
    """An entrant's performance is its uncertain score plus Gumbel noise, or minus it if `backward`. The best wins."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    deviation = np.sqrt(variance)
    levels = np.linspace((mean - 4 * deviation).max() - _REACH, (mean + 4 * deviation).max() + _REACH, _GRID)
    below = np.zeros((len(mean), _GRID))
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        gap = np.clip(levels - (mean + node * deviation)[:, None], -50, 50)
        below += weight * (-np.expm1(-np.exp(gap)) if backward else np.exp(-np.exp(-gap)))
    # In each step of the grid, the chance that the best lies there is shared by the entrants' hazards.
    logs = np.log(np.maximum(below, 1e-300))
    hazard = np.diff(logs)
    chances = hazard @ (np.diff(np.exp(logs.sum(axis=0))) / np.maximum(hazard.sum(axis=0), 1e-300))
    return chances / chances.sum()
