"""One self-contained web page on how far a completion can be trusted."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.atomic import replacing
from matfill.data.observations import SIDES, Observations
from matfill.errors import MatfillWarning, count
from matfill.features.encoding import as_sources, each_source
from matfill.fitting.complete import complete
from matfill.model.model import Model
from matfill.model.series_model import SeriesModel
from matfill.model.table_model import TableModel
from matfill.plots import label, new_figure
from matfill.ranking.evaluation import is_about_games
from matfill.recommender.evaluation import check_holdout, is_about_lists
from matfill.report import markup, pairwise, table_sections
from matfill.report.diagnose import diagnose
from matfill.report.evaluate import evaluate
from matfill.report.evaluation import Evaluation
from matfill.report.ranking import write_ranking_report
from matfill.report.recommending import write_list_report
from matfill.report.splits import take_timed

_PIXELS = 200  # along a side of the map of entries
_PLOTTED = 3  # series
_NAMED = 40  # columns whose names fit under that map


def _missingness(observations: Observations) -> str:
    figure, (height, width) = new_figure((10, 4)), observations.shape
    edges = [np.linspace(0, n, min(n, _PIXELS) + 1).round() for n in observations.shape]
    entries = np.histogram2d(observations.rows, observations.cols, edges)[0]
    axes = figure.subplots()
    share = np.minimum(entries / np.outer(*map(np.diff, edges)), 1)
    image = axes.imshow(share, "Blues", aspect="auto", vmin=0, extent=(0, width, height, 0), interpolation="none")
    figure.colorbar(image, label="share of the cells that are known")
    axes.set(xlabel="column", ylabel="row")
    if width <= _NAMED:
        axes.set_xticks(np.arange(width) + 0.5, map(label, observations.col_ids), rotation=40, ha="right")
        axes.set(xlabel="")
    return markup.picture(figure, "Where the known cells are")


def _error(result: Evaluation) -> float:
    return result.errors["matfill"].standardised if result.errors else result.misclassified["matfill"]


def _errors(result: Evaluation) -> str:
    explained = "The standardised error is in standard deviations of each column. Lower is better."
    return markup.table(result.to_frame()) + markup.text(explained)


def _calibration(result: Evaluation) -> str:
    if not result.errors:
        return ""
    coverage = {f"{asked:.0%}": [f"{held:.1%}"] for asked, held in result.calibration.items()}
    return (
        markup.table(pd.DataFrame(coverage, ["held-out values inside the interval"]))
        if coverage
        else markup.text("The intervals are for probabilities, so held-out values cannot check them.")
    ) + markup.text("Held-out values cannot check the fills of values that are missing because of their size.")


def _of_matrix(observations: Observations, model: Model, result: Evaluation, structure: Any) -> dict[str, str]:
    diagnosis = diagnose(observations, model, structure=structure)
    hardest = result.by_column.drop(columns=["type", "error", "baseline"]).sort_values("standardised", ascending=False)
    return {
        result.heading(): _errors(result) + "<h3>The hardest columns</h3>" + markup.table(hardest.head(10)),
        "Calibration": _calibration(result),
        "Diagnosis": "".join(
            markup.text(f"{'Problem' if finding.problem else 'Fine'}: {finding.message} {finding.advice}")
            for finding in diagnosis.findings
        ),
        "Counts, leverage and spectrum": markup.picture(diagnosis.plot(), "Entries, leverage and singular values"),
    }


def _of_table(observations: Observations, model: Model, result: Evaluation) -> dict[str, str]:
    return {
        "Columns": table_sections.errors(observations, result),
        "Columns that were not filled": table_sections.passed(observations),
        "Filled against known values": table_sections.distributions(observations, model),
        "Calibration": _calibration(result),
        "Notes on the fit": markup.text("\n".join(model.info.notes)),
    }


def _of_series(observations: Observations, model: SeriesModel, result: Evaluation) -> dict[str, str]:
    table = model._table
    shown = [j for j in np.argsort(-table.hole_counts, kind="stable") if table.is_number[j]][:_PLOTTED]
    sections = {
        result.heading(): _errors(result),
        "The series with the most holes": "".join(
            markup.picture(model.plot(name, level=result.level), f"{name} with its fills")
            for name in table.series_ids[shown]
        ),
        "Calibration": _calibration(result),
    }
    if table.side == 0:
        sections["Columns"] = table_sections.errors(observations, result)
    if model._withheld is not None and shown:
        effects = markup.text(repr(model.effects(result.level)))
        picture = markup.picture(model.plot(level=result.level), "A treated series against its counterfactual")
        sections = {"Effects": effects + picture} | sections
    return sections


def _feature_gains(observations: Observations, whole: Evaluation, settings: dict[str, Any]) -> str:
    """Evaluates again without each source of features in turn."""
    without = {}
    for s, option in enumerate(("row_features", "col_features")):
        if sources := as_sources(settings.get(option), observations.ids[s], observations.names[s], option):
            given: list[Any] = each_source(settings[option])
            for at, part in enumerate(sources.parts):
                rest: dict[str, Any] = {option: given[:at] + given[at + 1 :] or None}
                name = f"{SIDES[s]} {part.kind}" + f" {at + 1}" * (len(given) > 1)
                without[name] = _error(evaluate(observations, **settings | rest))
    if not without:
        return ""
    error = pd.Series(without)
    fall = (1 - _error(whole) / error).map("{:.1%}".format)
    measure = "standardised RMSE" if whole.errors else "share of wrong labels"
    return markup.table(pd.DataFrame({f"{measure} without it": error, "fall in error with it": fall}))


def write_report(
    data: Any,
    path: str | os.PathLike[str],
    *,
    model: Model | None = None,
    holdout: float = 0.2,
    split: str = "auto",
    time: Any = None,
    level: float = 0.9,
    method: Callable[..., Any] = complete,
    **options: Any,
) -> Any:
    """Write one self-contained web page on how far the fills can be trusted. It needs Matplotlib.

    It has held-out error, calibration, missingness, suspect entries and the features' worth. For a table it goes
    column by column, and plots filled against known values. For a matrix it has the diagnosis and the spectrum.
    For events it has the lists' accuracy, by users' histories and by items' popularity. For games it has the
    forecasts' accuracy and calibration.

    Args:
        data, holdout, split, time, level, method, options: as for `evaluate`.
        path: the file, which is replaced whole or not at all.
        model: a fit to all the data, if there is one already.

    Returns:
        The result of `evaluate`.

    Raises:
        InputError: as for `evaluate`, or if the file's folder does not exist or Matplotlib is not installed.

    Example:
        >>> matfill.write_report(table, "report.html", model=model).split
        'entry'
    """
    if is_about_games(data, method):
        check_holdout(holdout)
        return write_ranking_report(data, path, holdout=holdout, split=split, time=time, **options)
    if is_about_lists(data, method, time, options):
        return write_list_report(data, path, holdout=holdout, split=split, time=time, **options)
    observations, time = take_timed(data, time, options)
    with replacing(Path(path)) as temporary, warnings.catch_warnings(action="ignore", category=MatfillWarning):
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page has the names as text too
        missingness = _missingness(observations)
        settings = {"holdout": holdout, "split": split, "time": time, "level": level, "method": method, **options}
        result, model = evaluate(observations, **settings), model or method(observations, **options)
        if isinstance(model, SeriesModel):
            opening, sections = (
                f"{table_sections.summary(observations)} {model.info}",
                _of_series(observations, model, result),
            )
        elif isinstance(model, TableModel):
            opening, sections = table_sections.summary(observations), _of_table(observations, model, result)
        else:
            entries, (height, width) = count(len(observations), "entry", "entries"), observations.shape
            opening = f"{entries} of a {height:,} x {width:,} matrix. Fitted {model.info}"
            sections = pairwise.sections(model) | _of_matrix(observations, model, result, options.get("structure"))
        sections |= {
            "Missingness": missingness,
            "Features": _feature_gains(observations, result, settings),
            "Suspect entries": markup.table(model.suspects, index=False)
            if len(model.suspects)
            else markup.text("None."),
        }
        temporary.write_text(markup.page(result.verdict, opening, sections), encoding="utf-8")
    return result
