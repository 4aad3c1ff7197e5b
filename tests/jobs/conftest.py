from functools import partial

import pytest
from click.testing import CliRunner

from lenbeam import Translator
from lenbeam.cli import lenbeam as command
from tests.support.files import reruns


@pytest.fixture(scope="package")
def rerun(tiny_t5):
    return partial(reruns.rerun, Translator(tiny_t5, target="de"))


@pytest.fixture(scope="module")
def arguments(tiny_t5):
    return ["translate", "--model", str(tiny_t5), "--to", "de", "--max-length", "12"]


@pytest.fixture
def run(arguments):
    """In this process, which is quicker. It raises the command's errors."""

    def invoke(*more):
        result = CliRunner().invoke(command, [*arguments, *map(str, more)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stderr

    return invoke
