"""The pytest plugin that holds each benchmark to its figures' limits, and lists them at the end."""

import pytest

from bench.support.figures import Figures
from bench.support.tables import table_lines

FIGURES = pytest.StashKey[dict[str, Figures]]()  # By the benchmark's id.


def pytest_configure(config):
    config.stash[FIGURES] = {}


@pytest.fixture
def figures(request):
    return request.config.stash[FIGURES].setdefault(request.node.nodeid, Figures())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    figures = item.config.stash[FIGURES].get(item.nodeid, Figures())
    regressions = figures.regressions()
    if regressions and not item.config.getoption("--quick"):
        pytest.fail("; ".join(map(str, regressions)), pytrace=False)
    return result


def pytest_terminal_summary(terminalreporter, config):
    is_quick = config.getoption("--quick")
    rows = []
    for benchmark, figures in config.stash[FIGURES].items():
        title = benchmark.rpartition("/")[2]
        for figure in figures.recorded:
            limit = figure.describe_limit()
            if not figure.holds():
                limit += ", not judged with --quick" if is_quick else ", BROKEN"
            rows.append(
                [title, figure.name, figure.describe_value(), limit, figure.describe_goal()]
            )
            title = ""
    if rows:
        header = ["Benchmark", "Figure", "Value", "Limit", "Goal"]
        terminalreporter.write_line("\n".join(["", *table_lines(header, rows)]))
