"""The docs' code runs, imports point one way, and the seams hold."""

import ast
import doctest
import graphlib
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import table

import matfill

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]
PACKAGE = ROOT / "src/matfill"
SOURCES = {path.relative_to(PACKAGE).with_suffix("").parts: path.read_text() for path in PACKAGE.rglob("*.py")}
# A module or package imports only from those before it.
LAYERS = """
arrays errors reals limits progress reprs atomic archive plots data frames io linalg engine likelihoods structures
features priors theory solvers geometry tables series model fitting ranking recommender storage imputer report
experiments cli
""".split()  # noqa: SIM905
PUBLIC = {name: getattr(matfill, name) for name in [*matfill.__all__, "Imputer"] if name != "theory"}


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


def examples():
    found = (doctest.DocTestFinder().find(each, name) for name, each in PUBLIC.items())
    return [test for tests in found for test in tests if test.examples]


@pytest.mark.filterwarnings("ignore::matfill.MatfillWarning")
@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_the_example_of_a_docstring_runs(example, tmp_path, monkeypatch):
    """It may use `np`, `pd`, `matfill`, a `table` of 60 rows with holes in its columns c0 to c7, and its `model`."""
    monkeypatch.chdir(tmp_path)
    data = pd.DataFrame(table(60, 8, rank=2, seen=0.8)[0]).add_prefix("c")
    example.globs = {"np": np, "pd": pd, "matfill": matfill, "table": data, "model": matfill.complete(data)}
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed


def test_a_model_shows_only_documented_members():
    page = (ROOT / "docs/api.md").read_text()
    shown = {name for name in dir(matfill.complete(table()[0])) if not name.startswith("_")}
    assert not {name for name in shown if f"`{name}" not in page or not getattr(matfill.Model, name).__doc__}


def imported(source):
    """The modules that a file imports, inside functions and for annotations too. The public names count as the top."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                first, *rest = (
                    f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                ).split(".")
                if first == "matfill":
                    found = (tuple(rest[:n]) for n in range(len(rest), 0, -1))
                    yield next((module for module in found if module in SOURCES), ("__init__",))


IMPORTS = {module: set(imported(source)) - {module} for module, source in SOURCES.items()}


def test_imports_point_down():
    def layer(module):
        return LAYERS.index("cli" if module[0].startswith("__") else module[0])

    assert not [
        (module, other) for module, others in IMPORTS.items() for other in others if layer(other) > layer(module)
    ]


def test_imports_form_no_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(SOURCES)


@pytest.mark.parametrize(
    ("pattern", "package"),
    [
        (r"\._(map|stack|fold|reworked|rewritten|parts|derived|zipped)\b", "engine"),
        (r"(\.loss|likelihood\.name) (==|!=|in) |isinstance\(.*(Gaussian|Bernoulli)", "likelihoods"),
        (r"isinstance\(.*Prior", "priors"),
        (r"solver(\.name)? (==|!=)|isinstance\(.*(Variational|GaussNewton)", "solvers"),
    ],
)
def test_only_its_own_package_looks_inside_a_seam(pattern, package):
    assert not [module for module, source in SOURCES.items() if module[0] != package and re.search(pattern, source)]
