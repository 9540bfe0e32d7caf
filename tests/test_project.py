"""The docs' code runs, and imports point one way."""

import ast
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
# A package imports only from those before it.
LAYERS = ["data", "engine", "losses", "structures", "priors", "theory", "solvers", "model", "tasks", "report"]
LAYERS += ["experiments", "cli"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(cli, page):
    """Blocks marked `python` and `console` run in order, in one folder. Those marked `py` or `sh` are sketches."""
    names = {}
    for language, code in re.findall(r"```(python|console)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^\$ matfill (.*)", code, re.MULTILINE):
            cli(*shlex.split(line, comments=True))
    assert "matfill" in names


def test_imports_point_down():
    upward = [
        (path.name, node.module)
        for height, layer in enumerate(LAYERS[:-1])
        for path in (ROOT / "src/matfill" / layer).glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and re.match(rf"matfill\.({'|'.join(LAYERS[height + 1 :])})\b", node.module)
    ]
    assert not upward
