"""The four workloads, and the one table that all the cells go into."""

import pytest

from bench.contenders import MODEL
from bench.interfaces.cells import COLUMNS, Cells, Workload, tree_time
from bench.support.shapes import student
from bench.support.tables import table_lines
from lenbeam import Translator

LARGE = {"tiny": 2000, "t5-small": 150}  # In lines. Either takes a second or two on two cores.
ALONE = 20  # The small input is one sentence. A loaded model gets so many, one after another.


@pytest.fixture(scope="session")
def tiny(given, tmp_path_factory):
    return student.save(given("--firefox"), tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def news_lines(all_news, tiny):
    """Those that the tiny shape's one sentence suits. None comes twice."""
    return student.fitting(all_news[0], tiny)


@pytest.fixture(scope="session")
def loaded(tiny, news_lines):
    """Each model's name or folder, and a Translator that has run."""
    models = {}
    for name, model in {"tiny": str(tiny), "t5-small": MODEL}.items():
        models[name] = model, Translator(model, target="de")
        models[name][1].translate(news_lines[:100])
    return models


@pytest.fixture(params=COLUMNS, ids=", ".join)
def work(request, loaded, news_lines, thinned):
    name, size = request.param
    count = LARGE[name] if size == "large" else ALONE
    lines = news_lines[:: len(news_lines) // count][:count]
    return Workload(request.param, *loaded[name], thinned(lines))


@pytest.fixture(scope="session")
def grid(request):
    rows = {}
    yield rows
    header = ["", "Against", *(f"{name}, {size}" for name, size in COLUMNS)]
    listed = [[*row, *(cells.get(each, "") for each in COLUMNS)] for row, cells in rows.items()]
    print("", "", *table_lines(header, listed), sep="\n")


@pytest.fixture
def cells(request, grid, figures, rounds):
    if request.config.getoption("--cpu-time"):
        return Cells(grid, figures, rounds, tree_time)
    return Cells(grid, figures, rounds)
