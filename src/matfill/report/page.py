"""One self-contained web page on how far a completion can be trusted."""

import base64
import html
import io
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
from matfill.plots import new_figure
from matfill.report.diagnose import diagnose
from matfill.report.evaluate import evaluate
from matfill.report.evaluation import Evaluation
from matfill.report.splits import take_timed

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae1 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #e7eaee; overflow-wrap: anywhere }
th:first-child { text-align: left }
img { max-width: 100% }
"""
_LINES = 25  # of a table
_PIXELS = 200  # along a side of the map of entries


def _text(text: object) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in str(text).splitlines())


def _table(frame: pd.DataFrame, index: bool = True) -> str:
    shown = frame.head(_LINES).rename(columns=lambda name: str(name).replace("_", " ")).rename_axis(None)
    return shown.to_html(border=0, index=index, float_format="{:.4g}".format, justify="right")


def _picture(figure: Any, description: str) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def _missingness(observations: Observations) -> str:
    figure, (height, width) = new_figure((10, 4)), observations.shape
    edges = [np.linspace(0, n, min(n, _PIXELS) + 1).round() for n in observations.shape]
    entries = np.histogram2d(observations.rows, observations.cols, edges)[0]
    axes = figure.subplots()
    share = np.minimum(entries / np.outer(*map(np.diff, edges)), 1)
    image = axes.imshow(share, "Blues", aspect="auto", vmin=0, extent=(0, width, height, 0), interpolation="none")
    figure.colorbar(image, label="share of the cells that are known")
    axes.set(xlabel="column", ylabel="row")
    return _picture(figure, "Where the known cells are")


def _feature_gains(observations: Observations, whole: Evaluation, settings: dict[str, Any]) -> str:
    """Evaluates again without each source of features in turn."""
    without = {}
    for s, option in enumerate(("row_features", "col_features")):
        if sources := as_sources(settings.get(option), observations.ids[s], observations.names[s], option):
            given: list[Any] = each_source(settings[option])
            for at, part in enumerate(sources.parts):
                rest: dict[str, Any] = {option: given[:at] + given[at + 1 :] or None}
                name = f"{SIDES[s]} {part.kind}" + f" {at + 1}" * (len(given) > 1)
                without[name] = evaluate(observations, **settings | rest).errors["matfill"].standardised
    if not without:
        return _text("No features were given.")
    error = pd.Series(without)
    fall = (1 - whole.errors["matfill"].standardised / error).map("{:.1%}".format)
    return _table(pd.DataFrame({"standardised RMSE without it": error, "fall in error with it": fall}))


def write_report(
    data: Any,
    path: str | os.PathLike[str],
    *,
    model: Model | None = None,
    holdout: float = 0.2,
    split: str = "auto",
    time: Any = None,
    level: float = 0.9,
    method: Callable[..., Model] = complete,
    **options: Any,
) -> Evaluation:
    """Write a page with held-out error, calibration, missingness, spectrum, the features' worth and the diagnosis.

    The arguments and the result are those of `evaluate`. `model` saves a fit to all the data, if there is one already.
    """
    observations, time = take_timed(data, time, options)
    with replacing(Path(path)) as temporary, warnings.catch_warnings(action="ignore", category=MatfillWarning):
        missingness = _missingness(observations)
        settings = {"holdout": holdout, "split": split, "time": time, "level": level, "method": method, **options}
        result, model = evaluate(observations, **settings), model or method(observations, **options)
        diagnosis = diagnose(observations, model, structure=options.get("structure"))
        coverage = {f"{asked:.0%}": [f"{held:.1%}"] for asked, held in result.calibration.items()}
        sections = {
            result.heading(): _table(result.to_frame())
            + _text("The standardised error is in standard deviations of each column. Lower is better.")
            + "<h3>The hardest columns</h3>"
            + _table(result.by_column.sort_values("standardised", ascending=False).head(10)),
            "Calibration": (
                _table(pd.DataFrame(coverage, ["held-out values inside the interval"]))
                if coverage
                else _text("The intervals are for probabilities, so held-out values cannot check them.")
            )
            + _text("Intervals do not allow for values that are missing because of their size."),
            "Diagnosis": "".join(
                _text(f"{'Problem' if finding.problem else 'Fine'}: {finding.message} {finding.advice}")
                for finding in diagnosis.findings
            ),
            "Counts, leverage and spectrum": _picture(diagnosis.plot(), "Entries, leverage and singular values"),
            "Missingness": missingness,
            "Features": _feature_gains(observations, result, settings),
            "Suspect entries": _table(model.suspects, index=False) if len(model.suspects) else _text("None."),
        }
        entries, (height, width) = count(len(observations), "entry", "entries"), observations.shape
        page = [
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            f"<title>matfill report</title><style>{_STYLE}</style><h1>matfill report</h1>",
            f"<p><strong>{html.escape(result.verdict)}</strong></p>",
            _text(f"{entries} of a {height:,} x {width:,} matrix. Fitted {model.info}"),
            *(f"<h2>{title}</h2>{body}" for title, body in sections.items()),
        ]
        temporary.write_text("\n".join([*page, "</html>\n"]), encoding="utf-8")
    return result
