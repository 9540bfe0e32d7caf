"""Predicting each season from the earlier ones, by matfill, Elo and OpenSkill.

The loss is the log loss of who of two is ahead, a draw counting half: over the matches in football, and over all pairs
of a race's entrants in Formula 1. The peers' settings are those with the lowest loss on the predicted seasons
themselves, which favours them. So is a factor on their logits, and in football a home advantage.
"""

import itertools
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

import matfill


def log_loss(chance, outcome):
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    return float(-np.mean(outcome * np.log(chance) + (1 - outcome) * np.log1p(-chance)))


class Sport:
    """`contests` are (season, players, positions, home), and `pairs` what is predicted, from the season `first` on."""

    def __init__(self, frame, season, contests, pairs, first):
        self.frame, self.season, self.contests, self.pairs = frame, season, contests, pairs[pairs.season >= first]

    @classmethod
    def football(cls, path, first=2015):
        frame = pd.read_csv(path, parse_dates=["date"])
        pairs = frame.assign(season=frame.date.dt.year, home=1 - frame.neutral)
        contests = [(x.season, [x.a, x.b], np.array([1 - x.outcome, x.outcome]), x.home) for x in pairs.itertuples()]
        return cls(frame, pairs.season, contests, pairs, first)

    @classmethod
    def formula1(cls, path, first=2016):
        frame = pd.read_csv(path)
        races = [(x.season.iloc[0], list(x.driver), x.position.to_numpy(), 0) for _, x in frame.groupby("race")]
        both = frame.merge(frame, on=["race", "season"]).query("driver_x < driver_y")
        pairs = both.assign(a=both.driver_x, b=both.driver_y, outcome=1.0 * (both.position_x < both.position_y), home=0)
        return cls(frame, frame.season, races, pairs, first)

    def by_season(self, predict):
        return np.concatenate([predict(season, own) for season, own in self.pairs.groupby("season")])

    def loss(self, chances):
        return log_loss(chances, self.pairs.sort_values("season", kind="stable").outcome.to_numpy())

    def matfill(self, **options):
        def predict(season, pairs):
            with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):  # of newcomers
                ranking = matfill.fit_ranking(self.frame[self.season < season], **options)
                return ranking.win_probability(pairs.a, pairs.b, pairs.home)

        return self.loss(self.by_season(predict))

    def online(self, rater):
        """The loss of a rater that is frozen for each season, as it is and with its best factor and home advantage."""
        contests = list(self.contests)[::-1]

        def predict(season, pairs):
            while contests and contests[-1][0] < season:
                rater.rate(*contests.pop()[1:])
            keys = list(zip(pairs.a, pairs.b, strict=True))
            logits = {key: rater.logit(*key) for key in set(keys)}
            return np.column_stack([[logits[key] for key in keys], pairs.home])

        both = self.by_season(predict)
        return self.loss(expit(both @ [1, rater.home])), minimize(lambda by: self.loss(expit(both @ by)), [1, 0]).fun


class Elo:
    """In logits. A race counts as its pairs, which share one game's step."""

    def __init__(self, step, home):
        self.step, self.home, self.ratings = step * np.log(10) / 400, home * np.log(10) / 400, defaultdict(float)

    def rate(self, players, positions, home):
        ratings = np.array([self.ratings[each] for each in players])
        playing = ratings + self.home * home * (np.arange(len(players)) == 0)
        surprise = (1 - np.sign(positions[:, None] - positions)) / 2 - expit(playing[:, None] - playing)
        self.ratings.update(zip(players, ratings + self.step * surprise.sum(axis=1) / (len(players) - 1), strict=True))

    def logit(self, a, b):
        return self.ratings[a] - self.ratings[b]


class OpenSkill:
    home = 0.0

    def __init__(self, model, **settings):
        import openskill.models

        self.model = getattr(openskill.models, model)(**settings)
        self.ratings = defaultdict(self.model.rating)

    def rate(self, players, positions, home):
        rated = self.model.rate([[self.ratings[each]] for each in players], ranks=positions.tolist())
        self.ratings.update((each, team[0]) for each, team in zip(players, rated, strict=True))

    def logit(self, a, b):
        return logit(np.clip(self.model.predict_win([[self.ratings[a]], [self.ratings[b]]])[0], 1e-9, 1 - 1e-9))


def compare(name, sport):
    homes = (0, 50, 100) if sport.pairs.home.any() else (0,)
    elo = [sport.online(Elo(*each)) for each in itertools.product((10, 20, 30, 45, 65, 100), homes)]
    models = itertools.product(("PlackettLuce", "BradleyTerryFull"), (25 / 300, 0.3, 1.0))
    skill = [sport.online(OpenSkill(model, tau=tau)) for model, tau in models]
    print(f"{name}: matfill {sport.matfill():.4f}; OpenSkill's default {skill[0][0]:.4f}")
    for peer, losses in ("Elo", elo), ("OpenSkill", skill):
        tuned, rescaled = np.min(losses, axis=0)
        print(f"  {peer}: tuned {tuned:.4f}, and with a fitted factor and home advantage {rescaled:.4f}", flush=True)
