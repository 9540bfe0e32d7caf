"""Small real data sets. Each folder has its credit and licence."""

from pathlib import Path

from matfill.errors import InputError, some

BENCHPRESS = Path(__file__).parent / "llm-benchpress"
PENGUINS = Path(__file__).parent / "penguins" / "penguins.csv"
BOTS = Path(__file__).parent / "rrps-bots"
FOOTBALL = Path(__file__).parent / "international-football" / "matches.csv.gz"
VOTES = Path(__file__).parent / "llmfao" / "gpt4_votes.csv.gz"
_FILES = {
    "football": FOOTBALL,
    "votes": VOTES,
    "penguins": PENGUINS,
    "prop99": Path(__file__).parent / "prop99" / "prop99.csv",
    "benchpress": BENCHPRESS / "scores.csv",
    "bots": BOTS / "payoffs.csv",
}


def example(name: str) -> Path:
    """The path of a small real data set that comes with matfill. Its credit and licence are in the same folder.

    Args:
        name: "penguins", a table with holes; "prop99", cigarette sales by state and year; "benchpress", the scores of
            language models; "votes", comparisons of their answers; "football", international matches; or "bots", the
            payoffs between programs that play rock, paper, scissors.

    Returns:
        The path of a CSV file.

    Raises:
        InputError: for any other name.

    Example:
        >>> pd.read_csv(matfill.example("penguins")).shape
        (344, 8)
    """
    if name not in _FILES:
        raise InputError(f"the examples are {some(_FILES, len(_FILES))}, not {name!r}")
    return _FILES[name]
