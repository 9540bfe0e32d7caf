"""The docs' code runs, and imports point one way."""

import ast
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
# A module or package imports only from those before it.
LAYERS = [
    "arrays",
    "errors",
    "limits",
    "progress",
    "reprs",
    "data",
    "plots",
    "engine",
    "structures",
    "priors",
]
LAYERS += ["theory", "solvers", "model", "tasks", "imputer", "report", "experiments", "cli"]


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


def imported(path):
    """The layers that a file imports from. The public names come from any layer, so they count as the top."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            yield from ([*name.split("."), "cli"][1] for name in modules if name.split(".")[0] == "matfill")


def test_imports_point_down():
    package = ROOT / "src/matfill"
    upward = [
        (str(path), layer)
        for path in package.rglob("*.py")
        if not (own := path.relative_to(package).parts[0].removesuffix(".py")).startswith("__")
        for layer in imported(path)
        if LAYERS.index(layer) > LAYERS.index(own)
    ]
    assert not upward
