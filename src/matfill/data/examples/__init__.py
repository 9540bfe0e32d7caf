"""Bundled data. Each folder holds its licence and credit."""

from pathlib import Path

BENCHPRESS = Path(__file__).parent / "llm-benchpress"
PENGUINS = Path(__file__).parent / "penguins" / "penguins.csv"
BOTS = Path(__file__).parent / "rrps-bots"
