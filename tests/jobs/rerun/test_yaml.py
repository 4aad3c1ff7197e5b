"""A rerun edits a YAML catalogue in place, in the layout that a person has given it."""

import pytest

SOURCE = "en:\n  a: one\n  b:\n    c: |\n      two\n    d: [three]\n  e:\n  - four\n  - five\n"


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        (
            "# Mine.\nde:\n    a: eins  # Checked.\n    e:\n        - vier\n",
            "# Mine.\nde:\n    a: eins  # Checked.\n    b:\n      c: |\n        TWO\n"
            "      d: [THREE]\n    e:\n        - vier\n        - FIVE\n",
        ),
        (
            "de:\n  a:\n  b:\n     c: '' # Later.\n     d: [drei]\n  e:\n  - vier\n  - fünf\n",
            'de:\n  a: ONE\n  b:\n     c: "TWO\\n" # Later.\n     d: [drei]\n'
            "  e:\n  - vier\n  - fünf\n",
        ),
        ("de:\n", SOURCE.upper().replace("EN:", "de:")),
    ],
    ids=range(3),
)
def test_what_it_lacks_is_added(rerun, tmp_path, output, wanted):
    (tmp_path / "en.yml").write_text(SOURCE)
    (tmp_path / "de.yml").write_text(output)
    rerun(tmp_path / "en.yml", tmp_path / "de.yml")
    assert (tmp_path / "de.yml").read_text().lower() == wanted.lower()
