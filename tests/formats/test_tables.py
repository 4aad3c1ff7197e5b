"""CSV and TSV, with a stand-in for the model. Python's csv writes them and reads the results."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenbeam import LenbeamError
from tests.support.files.documents import run
from tests.support.files.samples import saved

SIGNS = [",", ";", "\t", '"', "\n", "\r\n", " ", "|", "\\", "'", "é", "word", "1"]
TEXT = st.lists(st.sampled_from(SIGNS), max_size=5).map(lambda parts: "a bc" + "".join(parts))
ROWS = st.lists(st.lists(TEXT | st.sampled_from(["", "12", "1,5"]), min_size=3, max_size=3))
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "lineterminator": st.sampled_from(["\r\n", "\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


def read(text, dialect):
    return list(csv.reader(io.StringIO(text, newline=""), strict=True, **dialect))


@given(ROWS, DIALECTS, TEXT, st.booleans())
def test_every_cell_is_translated_and_stays_a_cell(rows, dialect, extra, named):
    rows, kind = [["id", "text", "note"], *rows], "csv"
    if named and dialect["delimiter"] == "\t":
        kind = "tsv"
    content = saved(rows, dialect)
    assert run(kind, f"\ufeff{content}", str).written == f"\ufeff{content}"
    assert read(run(kind, content, lambda text: text + extra).written, dialect) == [
        [cell + extra * cell[:1].isalpha() for cell in row] for row in rows
    ]


@given(ROWS, DIALECTS)
def test_a_column_goes_to_a_new_one(rows, dialect):
    content = saved([["id", "text", "note"], *rows], dialect)
    written = run("csv", content, field="text", output_field="de, CH").written
    assert [row for row in read(written, dialect) if any(row)] == [
        ["id", "text", "note", "de, CH"],
        *([*row, row[1].upper()] for row in rows if any(row)),
    ]


@pytest.mark.parametrize(
    ("content", "options", "wanted"),
    [
        ("id,en\n1,go\n", {"field": "en"}, "id,en\n1,GO\n"),
        ("My list\n\nid; EN \nab;go", {"field": "en"}, "My list\n\nid; EN \nab;GO"),
        ("en,de\ngo,old\nno\n", {"field": "en", "output_field": "de"}, "en,de\ngo,GO\nno,NO\n"),
        ("text,n\ngo\n\n5,1\n", {"output_field": "de"}, "text,n,de\ngo,,GO\n\n5,1,5\n"),
        ("sep=;\r\nab,cd;ef\r\n", {}, 'sep=;\r\n"AB,CD";EF\r\n'),
        ('id, "go, now", no\r', {}, 'ID, "GO, NOW", NO\r'),
        ("text\nwell, go\nno\n", {"field": "text"}, 'text\n"WELL, GO"\nNO\n'),
        ("=sum(A1),TRUE,#N/A,1e5,- go\n", {}, "=sum(A1),TRUE,#N/A,1e5,- GO\n"),
        ("", {"field": "en"}, ""),
    ],
)
def test_tables_as_people_save_them(content, options, wanted):
    assert run("csv", content, **options).written == wanted


def test_a_column_of_amounts_is_left_alone():
    content = "chair,12 EUR,3 kg\ntable,USD 9.50,400 g\nlamp,7 EUR,1 kg\n"
    written = run("csv", content, lambda _: "x").written
    assert written == "x,12 EUR,3 kg\nx,USD 9.50,400 g\nx,7 EUR,1 kg\n"


def test_tsv_with_bare_quotation_marks():
    content = '"Go," he said.\t"no\n5" nail\tyes\n'
    assert run("tsv", content).written == content.upper()
    assert run("tsv", content, lambda _: "a\tb\nc").written == "a b c\ta b c\n" * 2


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =A1"])
def test_no_translation_becomes_a_formula(text):
    assert run("csv", "go,1\n", lambda _: text).written == f"'{text},1\n"


@pytest.mark.parametrize(
    ("content", "field", "message"),
    [
        ('a,b\n"x\ny",1\n"go,2\nno,3\n', None, "line 4: has a quotation mark that is not closed"),
        ('a,b\n"go" now,2\n', None, "line 2: has a quotation mark"),
        ("a,b\n1,2\n", "en", "line 1: has no column 'en'; --field names one of 'a', 'b'"),
        ("en,en\n1,2\n", "en", "line 1: has 2 columns named 'en'"),
        ("id,en\n1,go\n2,well, go\n", "en", "line 3: has 3 cells, and the header has 2"),
        ("a,b\n1," + "x" * 200_000, None, "line 2: has a cell of over 131,072 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_table_is_named_by_line(content, field, message):
    with pytest.raises(LenbeamError, match=f"file, {message}"):
        run("csv", content, field=field)


@pytest.mark.parametrize("kind", ["csv", "tsv"])
@pytest.mark.parametrize("text", ["- cmd|' /C calc'!A0", "-SUM (A1) go", "-AB1", "\uff1d1+1"])
def test_nor_does_one_whose_source_begins_with_a_sign(kind, text):
    assert run(kind, "- go\n", lambda _: text).written == f"'{text}\n"


def test_nor_does_one_in_bare_quotation_marks():
    assert run("tsv", '"go" now\n', lambda _: '"=1+1"').written == '\'"=1+1"\n'


def test_columns_of_codes_are_left_alone_and_named():
    content = (
        "Stock list\n"
        "Handle,Title,Part,Size,Sold,Price,Status,Colour,Link\n"
        'mug,Big mug,mug-red,XL,true,1.50,active,red,"a.org/a.png, a.org/b.png"\n'
        "cup,Cup,cup,M,false,2,draft,blue,\n"
    )
    ran = run("csv", content)
    assert ran.written == (
        "STOCK LIST\n"
        "Handle,TITLE,PART,SIZE,SOLD,PRICE,Status,COLOUR,LINK\n"
        'mug,BIG MUG,mug-red,XL,true,1.50,active,RED,"a.org/a.png, a.org/b.png"\n'
        "cup,CUP,cup,M,false,2,draft,BLUE,\n"
    )
    names = "'Handle', 'Part', 'Size', 'Sold', 'Price', 'Status', 'Link'"
    assert ran.counts == {f"columns of codes or numbers were left alone: {names}": 7}
    assert "\nMUG," in run("csv", content, field="Handle").written


def test_a_column_with_an_empty_heading_is_a_column():
    assert run("csv", "en,\ngo,1\n", field="en").written == "en,\nGO,1\n"
