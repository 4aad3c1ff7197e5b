"""The examples in the docs print what their comments say."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.filterwarnings("error:lenbeam does not support")
@pytest.mark.parametrize("page", ["transformers.md", "ctranslate2.md"])
def test_the_example(page, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    exec(code, {})
    wanted = re.findall(r"^print.*  # (.*)", code, re.MULTILINE)
    assert wanted
    assert capsys.readouterr().out.splitlines() == wanted
