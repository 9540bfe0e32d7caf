"""The `matfill` command."""

import atexit
import gc
import re
import sys
import warnings
from typing import Any

import click

from matfill import __version__
from matfill.cli.certifying import certify
from matfill.cli.completion import complete
from matfill.cli.demo import demo
from matfill.cli.evaluation import diagnose, evaluate
from matfill.cli.forecasting import forecast, plot
from matfill.cli.models import extend, next_to_measure, predict
from matfill.cli.rankings import leaderboard
from matfill.cli.recommending import recommend
from matfill.cli.reproduce import reproduce
from matfill.cli.terminal import flush_or_silence, printing, say
from matfill.errors import InputError, MatfillWarning

_RESPELT = {
    "`types=": "`type=",
    "`dayfirst=True`": "--dayfirst",
    "`dayfirst=False`": "--monthfirst",
    "`row=False`": "--row none",
    "matfill.diagnose": "`matfill diagnose`",
}


def _as_flags(message: object) -> str:
    """A library message, with its `option=` and `option=value` spelt as flags."""
    text = str(message)
    for keyword, flag in _RESPELT.items():
        text = text.replace(keyword, flag)
    return re.sub(r'`(\w+)="?([\w-]*)"?`', lambda found: f"--{found[1].replace('_', '-')} {found[2]}".strip(), text)


class _Commands(click.Group):
    """Turns what is the user's to fix into a message without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("always", MatfillWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {_as_flags(message)}")
            try:
                with printing():
                    return super().invoke(context)
            except InputError as error:
                raise click.ClickException(_as_flags(error)) from None
            except BrokenPipeError:
                raise  # click exits quietly
            except OSError as error:
                flush_or_silence(sys.stdout)  # standard output may be what failed
                raise click.ClickException(
                    f"{error.filename}: {error.strerror}" if error.filename else str(error)
                ) from None
            except UnicodeError as error:
                raise click.ClickException(f"a name cannot be spelt in this encoding or locale: {error}") from None
            except MemoryError as error:
                raise click.ClickException(f"out of memory. {error}") from None


@click.group(
    cls=_Commands,
    commands=[
        complete,
        predict,
        forecast,
        plot,
        certify,
        recommend,
        extend,
        next_to_measure,
        leaderboard,
        evaluate,
        diagnose,
        demo,
        reproduce,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Fill in what is missing from a table, a matrix or a series. Try: matfill demo"""


def run() -> None:
    """`main` as a process of its own. Searching the libraries for garbage would take a fifth of a short one."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    main(prog_name="matfill")
