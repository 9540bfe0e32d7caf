"""The parts of the report that speak of a table's columns."""

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import count
from matfill.model.model import Model
from matfill.plots import new_figure
from matfill.report import columns, markup
from matfill.report.evaluation import Evaluation

_LISTED, _PLOTTED = 200, 30  # columns; of more, those with the most holes are shown
_HOLES = 2000  # of a column, which are enough for a histogram
_DRAWS = 5  # of each hole, so that a column with few has a shape too
_LEVELS, _BINS = 8, 20  # the bars of a column of labels, and of one of numbers
_SERIES = {"known": markup.KNOWN, "filled": markup.FILLED, "drawn": markup.DRAWN}


def _most_missing(missing: Array, n: int) -> Array:
    """The positions of `n` columns, in the table's order."""
    return np.sort(np.argsort(-missing, kind="stable")[:n])


def _share(share: float) -> str:
    return "" if np.isnan(share) else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def summary(observations: Observations) -> str:
    (height, width), missing = observations.shape, columns.missing(observations)
    holes = count(round(missing.sum() * height), "missing cell")
    return (
        f"A table of {count(height, 'row')} and {count(width, 'column')}, "
        f"with {holes} ({_share(missing.mean())}) in {count(int(np.count_nonzero(missing)), 'column')}."
    )


def errors(observations: Observations, result: Evaluation) -> str:
    missing, kinds = columns.missing(observations), columns.kinds(observations)
    shown, labelled = _most_missing(missing, _LISTED), columns.have_levels(observations)
    names = observations.col_ids[shown]
    scores = result.by_column.reindex(names, columns=["held_out", "error", "baseline", "coverage"])
    lines = []
    for j, (held, error, baseline, coverage) in zip(shown, scores.to_numpy(float), strict=True):
        line = {"type": kinds[j], "missing": _share(missing[j]), "held out": f"{np.nan_to_num(held):,.0f}"}
        for title, figure in ("error", error), ("mean's or mode's", baseline):
            size = f"{figure:,.0f}" if 1e3 <= figure < 1e12 else f"{figure:.3g}"
            worded = f"{figure:.1%} wrong" if labelled[j] else size + " days" * (kinds[j] == "date")
            line[title] = "" if np.isnan(figure) else worded
        line["fall in error"] = f"{round(100 * (1 - error / baseline))}%" if baseline > 0 else ""
        line[f"in {result.level:.0%} interval"] = _share(coverage)
        lines.append(line)
    left_out = f" Listed are the {_LISTED} columns with the most holes." * (len(shown) < len(missing))
    return markup.table(pd.DataFrame(lines, list(map(str, names))), lines=_LISTED) + markup.text(
        f"{result.heading()}. For numbers it is the root mean square, in the column's units. "
        f"Beside it is the error of filling with the column's mean or commonest label.{left_out}"
    )


def passed(observations: Observations) -> str:
    return "".join(
        f"<p><strong>{markup.escaped(name)}</strong>: {markup.escaped(reason)}</p>"
        for name, reason in observations.passed.items()
    )


def distributions(observations: Observations, model: Model) -> str:
    """For each column with holes: its known values, its fills, and draws for its holes."""
    missing, rng = columns.missing(observations), np.random.default_rng(0)
    eligible = np.where(missing < 1, missing, 0)
    shown = [j for j in _most_missing(eligible, _PLOTTED) if eligible[j]]
    if not shown:
        return markup.text("No column has both holes and known values.")
    rows = np.arange(observations.shape[0])
    holes = [rng.permutation(np.setdiff1d(rows, observations.rows[observations.cols == j]))[:_HOLES] for j in shown]
    cols = np.repeat(shown, [len(each) for each in holes])
    cells = observations.row_ids[np.concatenate(holes)], observations.col_ids[cols]
    filled, drawn = model._entries(*cells), model._drawn(*cells, _DRAWS, 0)

    panels = []
    for j in shown:
        name = observations.col_ids[j]
        kind = observations.types.get(name, NUMBER)
        samples = [observations.values[observations.cols == j], filled[cols == j], drawn[:, cols == j].ravel()]
        body = _histograms(samples, kind, name) if kind.levels is None else _bars(samples, kind.levels)
        caption = f"<strong>{markup.escaped(name)}</strong>, {count(round(missing[j] * len(rows)), 'hole')}"
        panels.append(f"<figure><figcaption>{caption}</figcaption>{body}</figure>")
    key = " &emsp; ".join(f'<span class="key" style="background:{hue}"></span>{name}' for name, hue in _SERIES.items())
    left_out = f" Shown are the {_PLOTTED} columns with the most holes." * bool(np.count_nonzero(eligible) > len(shown))
    about = markup.text(
        "A fill is the best single guess, so fills vary less than known values. Draws, which multiple imputation uses, "
        f"should look like the known values, unless the rows with holes differ from the rest.{left_out}"
    )
    return f'{about}<p>{key}</p><div class="panels">{"".join(panels)}</div>'


def _bars(samples: list[Array], levels: pd.Index) -> str:
    """In HTML, so that the browser's fonts show labels in any script."""
    shares = np.array([np.bincount(np.rint(each).astype(int), minlength=len(levels)) / len(each) for each in samples])
    order = np.argsort(-shares.max(axis=0), kind="stable")
    common, rare = np.split(order, [_LEVELS - 1 if len(levels) > _LEVELS else _LEVELS])
    groups = [(levels[at], shares[:, at]) for at in np.sort(common)]
    if len(rare):
        groups.append((f"{len(rare):,} others", shares[:, rare].sum(axis=1)))
    longest, lines = max(own.max() for _, own in groups), []
    for level, own in groups:
        bars = "".join(
            f'<span class="bar" title="{name}: {share:.1%}" '
            f'style="background:{hue};width:{share / longest:.1%}"></span>'
            for (name, hue), share in zip(_SERIES.items(), own, strict=True)
        )
        lines.append(f'<div class="level"><span>{markup.escaped(level)}</span><span>{bars}</span></div>')
    return "".join(lines)


def _histograms(samples: list[Array], kind: ColumnType, name: object) -> str:
    """The end bins also hold the farthest half percent, which would otherwise squeeze the rest into one."""
    ends = np.array([np.quantile(each, [0.005, 0.995], method="nearest") for each in samples])
    low, high = ends.min(), ends.max()
    if (whole := bool((samples[0] % 1 == 0).all())) or low == high:
        step = max(np.ceil((high - low + 1) / _BINS), 1e-9 * abs(high))
        edges = np.rint(low) - 0.5 + step * np.arange(np.ceil((np.rint(high) - np.rint(low) + 1) / step) + 1)
    else:
        edges = np.linspace(low, high, _BINS + 1)
    figure = new_figure((3.4, 2))
    axes = figure.subplots()
    for (series, hue), values in zip(_SERIES.items(), samples, strict=True):
        shares = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0] / len(values)
        axes.stairs(shares, edges, color=hue, fill=series == "known", linewidth=0 if series == "known" else 1.5)
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.set(yticks=[])
    axes.locator_params("x", nbins=5, integer=whole, min_n_ticks=1)
    if kind.kind == "date":
        ticks = np.linspace(low, high, 7)[1::2]
        axes.set_xticks(ticks, kind.decoded(ticks).strftime("%Y-%m-%d" if high - low > 3 else "%m-%d %H:%M"))
    return markup.picture(figure, f"Known, filled and drawn values of {name}", dpi=150)
