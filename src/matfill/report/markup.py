"""The report's HTML. Whatever passes through here is escaped, apart from the bodies of sections."""

import base64
import html
import io
from typing import Any

import pandas as pd

KNOWN, FILLED, DRAWN = "#b9c0ca", "#1f66b3", "#e08214"  # told apart by the colour-blind too
_LINES = 25  # of a table
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae1 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #e7eaee; overflow-wrap: break-word }
th:first-child { text-align: left; max-width: 22rem }
td { white-space: nowrap }
img { max-width: 100% }
.wide { overflow-x: auto }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 1.5rem }
figure { margin: 0; overflow-wrap: anywhere }
.level { display: grid; grid-template-columns: 6rem 1fr; gap: .5rem; align-items: center; margin: .4rem 0 }
.level { font-size: .8rem; line-height: 1.1 }
.bar { display: block; height: .55rem; min-width: 1px }
.key { display: inline-block; width: .8rem; height: .8rem; margin-right: .3rem }
"""


def escaped(value: object) -> str:
    return html.escape(str(value))


def text(value: object) -> str:
    """A paragraph for each line."""
    return "".join(f"<p>{escaped(line)}</p>" for line in str(value).splitlines())


def table(frame: pd.DataFrame, index: bool = True, lines: int = _LINES) -> str:
    shown = frame.head(lines).rename(columns=lambda name: str(name).replace("_", " ")).rename_axis(None)
    cells = shown.to_html(border=0, index=index, float_format="{:.4g}".format, justify="right", na_rep="")
    return f'<div class="wide">{cells}</div>'


def picture(figure: Any, description: str, dpi: int = 100) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=dpi)
    return f'<img alt="{escaped(description)}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def page(verdict: str, opening: str, sections: dict[str, str], title: str = "matfill report") -> str:
    """Sections without a body are left out."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{escaped(title)}</title><style>{_STYLE}</style><h1>{escaped(title)}</h1>",
        f"<p><strong>{escaped(verdict)}</strong></p>",
        text(opening),
        *(f"<h2>{escaped(heading)}</h2>{body}" for heading, body in sections.items() if body),
        "</html>\n",
    ]
    return "\n".join(parts)
