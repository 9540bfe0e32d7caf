import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "examples").glob("*.py")), ids=lambda path: path.stem
)
def test_example_meets_its_own_assertions(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path))
    assert capsys.readouterr().out
