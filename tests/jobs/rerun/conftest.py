from functools import partial

import pytest

from lenbeam import Translator
from tests.support import reruns


@pytest.fixture(scope="package")
def rerun(tiny_t5):
    return partial(reruns.rerun, Translator(tiny_t5, target="de"))
