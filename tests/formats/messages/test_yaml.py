"""YAML catalogues, with a stand-in for the model. PyYAML's loader reads the results."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lenbeam import LenbeamError
from lenbeam.formats import format_of
from tests.support.files.documents import run

RAILS = """# The shop's texts.
---
en:  # Its language.
  title: The shop\t# A tab is before this.
  common: &common
    save: 'It''s saved, %{name}'
    open: &open ! "Open"
  page:
    <<: *common
    again: *open
    help: >-  # Folded.
      Open the
      door.

      Then wait.
    poem: |
      Roses are red.
        Sky is blue.
    days: [~, Monday, "Tuesday"]
    order:
    - :year
    - first day
  settings: {size: 3, on: true, format: "%m/%d/%Y", direction: ltr, icon: a/b.png}
  pattern: !ruby/regexp /some words/
"""
TRANSLATED = """# The shop's texts.
---
de:  # Its language.
  title: THE SHOP\t# A tab is before this.
  common: &common
    save: 'IT''S SAVED, %{name}'
    open: &open ! "OPEN"
  page:
    <<: *common
    again: *open
    help: >-  # Folded.
      OPEN THE DOOR.

      THEN WAIT.
    poem: |
      ROSES ARE RED.
        SKY IS BLUE.
    days: [~, MONDAY, "TUESDAY"]
    order:
    - :year
    - FIRST DAY
  settings: {size: 3, on: true, format: "%m/%d/%Y", direction: ltr, icon: a/b.png}
  pattern: !ruby/regexp /some words/
"""


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_strings_and_the_root_key_change_and_nothing_else(bom, newline):
    source, wanted = (bom + text.replace("\n", newline) for text in (RAILS, TRANSLATED))
    assert run("yaml", source).written == wanted
    assert run("yaml", source, str).written == source


@pytest.mark.parametrize(
    ("languages", "source", "wanted"),
    [
        (("en", "no"), "en:\n  a: b", '"no":\n  a: B'),
        (("en", "pt", "pt_br"), "en-GB:\n  a: b", "pt-BR:\n  a: B"),
        (("en", "de"), "app:\n  a: b", "app:\n  a: B"),
    ],
)
def test_the_root_key(languages, source, wanted):
    assert run("yaml", source, languages=languages).written == wanted


@pytest.mark.parametrize(
    ("target", "source", "wanted"),
    [
        (
            "ro",
            "a:\n  one: a day # b\n  other: '%{count} days'\n",
            "a:\n  one: A DAY # b\n  few: '%{count} DAYS'\n  other: '%{count} DAYS'\n",
        ),
        ("ja", "a:\n  one: a day\n  other: days\nb: c", "a:\n  other: DAYS\nb: C"),
        ("ja", "a: {other: days, one: a day}", "a: {other: DAYS}"),
        (
            "ro",
            "- id: a\n  description: b\n  translation:\n    one: c\n    other: d {{ .Count }}",
            "- id: a\n  description: b\n  translation:\n    one: C\n    few: D {{ .Count }}\n"
            "    other: D {{ .Count }}",
        ),
        ("de", "a:\n  description: b\n  other: c", "a:\n  description: b\n  other: C"),
        ("de", "a:\n  zero: b\n  one: c\n  other: d", "a:\n  zero: B\n  one: C\n  other: D"),
        ("de", "date:\n  order: [day]\norder: a", "date:\n  order: [day]\norder: A"),
        ("de", "a: '&cno %user_name% is|%count% are'", "a: '&cNO %user_name% IS|%count% ARE'"),
    ],
)
def test_plurals_and_placeholders(target, source, wanted):
    assert run("yaml", source, languages=("en", target)).written == wanted


def test_the_comment_of_a_dropped_form_stays_a_comment():
    source = "files:\n  other: |\n    Many files\n  one: A file # Rare.\n"
    written = run("yaml", source, languages=("en", "ja")).written
    assert written == "files:\n  other: |\n    MANY FILES\n  # Rare.\n"


SIGNS = [
    *"\"'#:-&*!|>[],?\\`\n\t <\x85\xa0\xbf\u200c\u2028\xe9w",
    ": ",
    " #",
    "---",
    "no",
    "1",
    "null",
]


@given(st.lists(st.sampled_from(SIGNS), min_size=1, max_size=6).map("".join))
@settings(max_examples=60)
def test_whatever_the_model_writes_stays_one_string(text):
    source = "a: w\nb: 'w'\nc: \"w\"\nd: [w]\ne: >-\n  w\nf: |- # c\n  w\n"
    written = yaml.safe_load(run("yaml", source, lambda _: text).written)
    assert written.pop("d") == [text]
    assert {key: value.rstrip("\n") for key, value in written.items()} == dict.fromkeys(
        "abcef", text.rstrip("\n")
    )


def test_a_joiner_or_a_no_break_space_needs_no_quotation_marks():
    assert run("yaml", "a: b", lambda _: "c\u200cd\xa0!").written == "a: c\u200cd\xa0!"


def test_no_tag_runs(tmp_path):
    source = f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']\nb: c\n"
    assert run("yaml", source).written.endswith("b: C\n")
    assert not list(tmp_path.iterdir())


LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: b\nc: d: e\n", "line 2: .* YAML: mapping values are not allowed"),
        ("a: b\nc: 'd\ne: f\n", "line 2: .* YAML: found unexpected end"),
        ("a:\n\tb: c\n", "line 2: .* YAML: it is indented with a tab"),
        ("a:\n  b: c\n\td: e\n", "line 3: .* YAML: it is indented with a tab"),
        ("a: b\nc: %{d} e\n", "line 2: .* YAML: a text that begins with % must be quoted"),
        ("a: b\nc: *d\n", r"line 2: .* YAML: the alias \*d has no anchor"),
        ("a: b\nc: \x1b\n", r"line 2: .* YAML: it has the character U\+001B"),
        ("a: b\nc: " + "[" * 100_000, "line 2: .* nests deeper than the limit of 100 "),
        (LAUGHS, "line 7: .* aliases stand for more than the limit of 1,000,000 "),
        ("en:\n  a: b\nfr:\n  a: c\n", "line 3: begins a second language, fr"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_by_line(content, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run("yaml", content)


def test_in_a_folder_only_catalogues_count():
    catalogues = ["a/en.yml", "a/devise.pt-BR.yaml", "locales/shop/a.yml"]
    settings = ["a/mkdocs.yml", "a/ci.yml", "a/_config.yml"]
    assert {format_of(name, in_folder=True) for name in catalogues} == {"yaml"}
    assert {format_of(name, in_folder=True) for name in settings} == {None}
    assert format_of("a/mkdocs.yml") == "yaml"
