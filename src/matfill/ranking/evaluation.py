"""A ranking's forecasts of held-out games, beside simple answers."""

import json
import os
import textwrap
import warnings
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.errors import InputError, MatfillWarning, count
from matfill.likelihoods.transforms import expit
from matfill.plots import new_figure, save_figure
from matfill.ranking import fixtures
from matfill.ranking.fit import fit_ranking
from matfill.ranking.game_weights import horizon, most_origins
from matfill.ranking.games import Games
from matfill.ranking.playing import appearances, contests, playable
from matfill.ranking.races import rivals
from matfill.ranking.reading.forms import as_games
from matfill.ranking.reading.outcomes import from_scores
from matfill.ranking.result import Ranking
from matfill.reprs import Printed

_OWN, _RATES, _COIN = "matfill", "win rates", "coin"
_FITTING = "ties unfinished features half_life rank max_rank penalty threads progress".split()  # noqa: SIM905
_SPLITS = {"entry": "at random", "time": "the latest"}
_CLEAR = 2  # standard errors by which one method must be ahead of another
_CHANCES = np.linspace(0.5, 1, 6)  # the edges of the groups of forecasts, by the favourite's chance
_IMPOSSIBLE = 1e-12  # the least chance, which keeps a log loss finite


@dataclass(frozen=True, repr=False)
class RankingEvaluation(Printed):
    """What `evaluate` finds of a ranking. A race counts as pairs of its entrants, and a draw as half a win.

    Attributes:
        verdict: in words, whether the forecasts are clearly better than a coin and the players' win rates.
        scores: for "matfill", "win rates" and "coin", the `log_loss`, the `brier` score, and the `accuracy`, which is
            the share of the games that the favourite won.
        split: "time" or "entry".
        kind: "pairs", "teams" or "races".
        held_out: the number of games or races that were predicted.
        fits: the number of steps in which the latest games were predicted, each by a fit to all earlier games.
        newcomers: the number of players whom their fit had not seen.
        calibration: for groups of forecasts, the favourite's mean `forecast`, the share that it `won`, and the group's
            `share` of all forecasts.
    """

    verdict: str
    scores: dict[str, dict[str, float]]
    split: str
    kind: str
    held_out: int
    fits: int
    newcomers: int
    calibration: pd.DataFrame = field(compare=False)

    @property
    def log_loss(self) -> float:
        """Of the ranking's forecasts. A coin has 0.693, and lower is better."""
        return self.scores[_OWN]["log_loss"]

    @property
    def accuracy(self) -> float:
        """The share of the games that the ranking's favourite won."""
        return self.scores[_OWN]["accuracy"]

    def heading(self) -> str:
        """What was held out."""
        unseen = f"; {count(self.newcomers, 'unseen player')}" * bool(self.newcomers)
        steps = f", in {self.fits} steps" * (self.fits > 1)
        noun = "held-out race" if self.kind == "races" else "held-out game"
        return f"Forecasts of {count(self.held_out, noun)} ({_SPLITS[self.split]}{steps}{unseen})"

    def to_frame(self) -> pd.DataFrame:
        """The `scores`, with a row for each method."""
        return pd.DataFrame(self.scores).T

    def to_json(self) -> str:
        """All of it, as JSON."""
        return json.dumps(asdict(self) | {"calibration": self.calibration.reset_index().to_dict("records")}, indent=2)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of `calibration`. It is saved to `path`, if one is given."""
        figure, table = new_figure((5, 4)), self.calibration
        axes = figure.subplots()
        axes.plot([0.5, 1], [0.5, 1], color="grey", linewidth=1)
        axes.scatter(table["forecast"], table["won"], s=10 + 600 * table["share"])
        axes.set(xlabel="the favourite's chance, as forecast", ylabel="the share that the favourite won")
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def __repr__(self) -> str:
        text = [*textwrap.wrap(self.verdict, 100), "", f"{self.heading()}:"]
        text.append(f"  {'':22}{'log loss':>10}{'Brier':>9}{'favourite won':>16}")
        for name, own in self.scores.items():
            label = name if name == _OWN else f"baseline: {name}"
            text.append(f"  {label:22}{own['log_loss']:>10.3f}{own['brier']:>9.3f}{own['accuracy']:>16.1%}")
        given = self.calibration["forecast"] @ self.calibration["share"]
        return "\n".join([*text, f"The favourites were given {given:.1%} on average, and won {self.accuracy:.1%}."])


def is_about_games(data: Any, method: Any) -> bool:
    """Whether `evaluate` was given games, or the method that ranks them."""
    return method is fit_ranking or isinstance(data, Games | Ranking)


def _units(games: Games) -> Array:
    """A number that rows share if they are not independent."""
    shared = games.contest if games.group is None else games.group
    return np.arange(len(games)) if shared is None else np.unique(shared, return_inverse=True)[1]


def _by_time(games: Games, share: float) -> list[tuple[Games, Games]]:
    """The latest games in steps, each with all those before it, as a board is refitted from time to time."""
    if games.time is None:
        raise InputError("`split=time` needs the column of times in `time=`")
    ends = pd.Series(games.time).groupby(_units(games)).transform("max").rank(method="dense").to_numpy()
    steps = int(np.clip(share * len(games) // horizon(games), 1, most_origins(games)))
    cuts = np.unique(np.quantile(ends, np.linspace(1 - share, 1, steps + 1), method="lower"))
    return [(games.take(ends <= cut), games.take((cut < ends) & (ends <= stop))) for cut, stop in pairwise(cuts)]


def _at_random(games: Games, share: float, rng: np.random.Generator) -> list[tuple[Games, Games]]:
    """A race or a group stays whole, but a count of games is divided."""
    unit, weights = _units(games), games.weights
    alone = games.group is None and games.contest is None
    if alone and weights.max() > 1 and np.all(weights == np.rint(weights)) and np.all(games.outcome % 0.5 == 0):
        held = rng.binomial(weights.astype(np.int64), share).astype(float)
    else:
        held = weights * (rng.permutation(unit.max() + 1) < round(share * (unit.max() + 1)))[unit]
    train, test = (replace(games, weight=each).take(each > 0) for each in (weights - held, held))
    return [(train, test)] if len(train) and len(test) else []


def _among_own_players(games: Games) -> Games:
    """Without the players who have no game, so that a fit treats them as unseen."""
    present = appearances(games) > 0
    place = np.append(np.cumsum(present) - 1, -1).astype(np.int32)
    return replace(games, players=games.players[present], a=place[games.a], b=place[games.b])


def _duels(games: Games) -> tuple[Array, Array, Array, Array]:
    """For each comparison of two sides: the row of each, and its members. See `_results` for who won."""
    if games.kind != "races":
        return np.arange(len(games)), np.arange(len(games)), *games.sides
    first, second = rivals(games)
    return first, second, games.a[first], games.a[second]


def _results(games: Games, rows: Array) -> Array:
    if games.kind == "races":
        return np.ones(len(rows))
    return from_scores(games.outcome, np.zeros(1), False) if games.margins else games.outcome


def _by_win_rates(train: Games, a: Array, b: Array) -> Array:
    """The chance of each side in `a`, if a player's odds are its wins over its losses, with one more of each."""
    rows, _, *sides = _duels(train)
    result, weight, tally = _results(train, rows), train.weights[rows], np.ones((2, len(train.players) + 1))
    for side, won in zip(sides, (result, 1 - result), strict=True):
        for players in side.T:
            tally += [np.bincount(players % tally.shape[1], weight * each, tally.shape[1]) for each in (won, 1 - won)]
    logits = np.log(tally[0] / tally[1])
    first, second = (logits[side].mean(axis=1, where=side >= 0) for side in (a, b))
    return expit(first - second)


def _by_ranking(ranking: Ranking, test: Games, rows: Pair, members: Pair) -> Array:
    """The chance of the first side of each of the `_duels`."""
    slots = np.append(ranking._posterior.sides[0].slots(test.players, "player"), -1)
    covariates = {each.name: each.given() for each in test.covariates}
    category = test.category and test.category.given()
    sides = slots[test.sides[0]], slots[test.sides[1]]
    shift = fixtures.shift(ranking, sides, 0 if test.home is None else test.home, covariates or None, category)
    shift = np.broadcast_to(shift, len(test))
    a, b = (slots[each[:, 0] if test.kind == "pairs" else each] for each in members)
    return ranking._expected(ranking._chance_at(a, b, shift[rows[0]] - shift[rows[1]] * (test.kind == "races")))


def _forecasts(train: Games, test: Games, fitting: dict[str, Any]) -> pd.DataFrame:
    """For each of the `_duels` of `test`: each method's chance, the result, the weight and the independent unit."""
    first, second, a, b = _duels(test)
    ranking = fit_ranking(_among_own_players(train), **fitting)
    with warnings.catch_warnings(action="ignore", category=MatfillWarning):  # of what only the held-out games have
        chances = {_OWN: _by_ranking(ranking, test, (first, second), (a, b)), _RATES: _by_win_rates(train, a, b)}
    found = {"result": _results(test, first), "weight": test.weights[first], "unit": _units(test)[first]}
    return pd.DataFrame({**chances, _COIN: 0.5, **found})


def _measures(chance: Array, result: Array) -> dict[str, Array]:
    loss = -result * np.log(chance + _IMPOSSIBLE) - (1 - result) * np.log(1 - chance + _IMPOSSIBLE)
    return {"log_loss": loss, "brier": (chance - result) ** 2, "accuracy": _favourite_won(chance, result)}


def _calibration(chance: Array, result: Array, weight: Array) -> pd.DataFrame:
    forecast, won = np.maximum(chance, 1 - chance), _favourite_won(chance, result)
    group = np.digitize(forecast, _CHANCES[1:-1])
    sums = pd.DataFrame({"forecast": forecast * weight, "won": won * weight, "share": weight}).groupby(group).sum()
    names = pd.Index([f"{_CHANCES[at]:.0%} to {_CHANCES[at + 1]:.0%}" for at in sums.index], name="chance")
    return sums.div(sums["share"], axis=0).assign(share=sums["share"] / weight.sum()).set_axis(names)


def _favourite_won(chance: Array, result: Array) -> Array:
    return 0.5 + np.sign(chance - 0.5) * (result - 0.5)


def _verdict(losses: dict[str, Array], weight: Array, unit: Array, counts: bool) -> str:
    """If the weights are `counts`, a row stands for that many independent games."""
    means = {name: np.average(own, weights=weight) for name, own in losses.items()}

    def against(name: str) -> str:
        gain = means[name] - means[_OWN]
        scatter = (losses[name] - losses[_OWN] - gain) * (np.sqrt(weight) if counts else weight)
        if unit.min() == unit.max() or abs(gain) * weight.sum() <= _CLEAR * np.linalg.norm(np.bincount(unit, scatter)):
            return "is not clearly different from"
        return "beats" if gain > 0 else "loses to"

    found = f"its log loss is {means[_OWN]:.3f}, against {means[_COIN]:.3f} and {means[_RATES]:.3f}"
    return f"The ranking {against(_COIN)} a coin, and {against(_RATES)} the players' win rates: {found}."


def evaluate_games(
    data: Any, *, holdout: float = 0.2, split: str = "auto", seed: int = 0, **options: Any
) -> RankingEvaluation:
    """`evaluate` for games or races, with the `options` of `fit_ranking`."""
    if isinstance(data, Ranking):
        raise InputError("a ranking is evaluated on its games; pass those, with `method=matfill.fit_ranking`")
    if split not in ("auto", *_SPLITS):
        raise InputError(f"for games, `split=` is 'entry' (at random), 'time' or 'auto', not {split!r}")
    fitting = {name: options.pop(name) for name in _FITTING if name in options}
    words, loss, _ = options.pop("words", None), options.pop("loss", "auto"), options.pop("anchor", None)
    games = playable(as_games(data, None, options, words, loss), "half", "last")[0]
    if games.kind == "races" and fitting.get("unfinished") == "drop":
        games = games.take(np.isfinite(games.outcome))
    split = split if split != "auto" else "entry" if games.time is None else "time"
    steps = _by_time(games, holdout) if split == "time" else _at_random(games, holdout, np.random.default_rng(seed))
    if not (steps := [(train, test) for train, test in steps if len(_duels(test)[0])]):
        hint = "; if they share one time, use `split=entry`" * (split == "time")
        raise InputError(f"there are too few games to hold out {holdout:.0%} ({_SPLITS[split]}){hint}")
    found = pd.concat([_forecasts(*step, fitting | {"seed": seed}) for step in steps], keys=range(len(steps)))
    result, weight = found["result"].to_numpy(), found["weight"].to_numpy()
    measures = {name: _measures(found[name].to_numpy(), result) for name in (_OWN, _RATES, _COIN)}
    losses = {name: own["log_loss"] for name, own in measures.items()}
    unit = found.groupby([found.index.get_level_values(0), "unit"]).ngroup().to_numpy()
    return RankingEvaluation(
        verdict=_verdict(losses, weight, unit, games.group is None and games.contest is None),
        scores={
            name: {measure: float(np.average(each, weights=weight)) for measure, each in own.items()}
            for name, own in measures.items()
        },
        split=split,
        kind=games.kind,
        held_out=round(sum(contests(test) for _, test in steps)),
        fits=len(steps),
        newcomers=sum(int(np.sum((appearances(test) > 0) & (appearances(train) == 0))) for train, test in steps),
        calibration=_calibration(found[_OWN].to_numpy(), result, weight),
    )
