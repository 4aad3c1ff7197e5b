"""A glossary's file."""

import pytest

from lenbeam import LenbeamError, parse_glossary
from lenbeam.text.glossary_file import open_glossary

ENTRIES = {"trade": "Warenverkehr", "Acme, Inc.": "Acme, Inc.", 'the 5" disk': "Diskette"}


def read(tmp_path, content, languages=("en", "de")):
    (path := tmp_path / "terms.csv").write_bytes(content.encode())
    return open_glossary(path, languages).entries


@pytest.mark.parametrize(
    "content",
    [
        'trade\tWarenverkehr\nAcme, Inc.\tAcme, Inc.\nthe 5" disk\tDiskette\n',
        "\ufeffen;de\r\n\r\ntrade ; Warenverkehr;;\r\nAcme, Inc.;Acme, Inc."
        '\r\n;\r\nthe 5" disk;Diskette',
        'Source,Target\ntrade,Warenverkehr\n"Acme, Inc.","Acme, Inc."\n"the 5"" disk",Diskette\n\n',
        "English\tGerman\ntrade\tWarenverkehr\ntrade\tWarenverkehr\n"
        'Acme, Inc.\tAcme, Inc.\nthe 5" disk\tDiskette',
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == parse_glossary(content, "en", "de") == ENTRIES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\n\ntrade\tX\nc\td\ntrade\tY\n", "line 5: gives 'trade' as 'Y', but line 3 as 'X'"),
        ("a\tb\nlonely\n", "line 2: must be a term and its translation"),
        ("a,b\nc,d,e\n", "line 2: has 3 cells"),
        ("a,b\n,d\n", "line 2: needs a term and its translation"),
        ('a,b\n"c,d\ne,f\n', "line 2: is not CSV"),
        ("de\ten\nHandel\ttrade\n", "line 1: .* the other way"),
        ("word " * 40 + "\tx", "line 1: has a term of over 32 words"),
        ("target,source\nWagen,car", "line 1: .* the other way"),
        ("German,English\nWagen,car", "line 1: .* the other way"),
        ("Source (de),Target (en)\nWagen,car", "line 1: .* the other way"),
        ("en,fr\ncar,voiture", "line 1: the model translates en to de, .* other languages"),
        ("French,Italian\nvoiture,macchina", "line 1: .* other languages"),
        ("en,de,note\na,b,c,d\ne,f", "line 2: has 4 cells, and others have 3"),
        ("My terms\ncar;Wagen", "line 1: .* has 1 cell; a title needs a header"),
        ("a,b\rc,d\ra,e\r", "line 3: gives 'a' as 'e', but line 1"),
        ("caf\u00e9,A\ncafe\u0301,B", "line 2: .* but line 1 as 'A'"),
        ("it's,A\nit\u2019s,B", "line 2: .* but line 1 as 'A'"),
        ("a\0b", "line 1: has a NUL"),
    ],
)
def test_a_bad_file_gets_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(LenbeamError, match=f"terms.csv, {message}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "eng,deu\ncar,Wagen\ndoor,Tür",
        "en-US,de_DE\ncar,Wagen\ndoor,Tür",
        "Source (EN),Target (DE)\ncar,Wagen\ndoor,Tür",
        "Term,Translation,Notes\ncar,Wagen,a noun\ndoor,Tür",
        "car,Wagen,\ndoor,Tür,a noun",
        "id,fr,en,de\n1,voiture,car,Wagen\n2,porte,door,Tür",
        "car,Wagen,EN,DE\ndoor,Tür,EN,DE",
        "sep=|\ncar|Wagen\ndoor|Tür",
        "Our terms, of May;\n\nEnglish;German\ncar;Wagen\ndoor;Tür",
        'car, "Wagen"\rdoor,Tür\r',
        'car\tWagen\t"two\nlines"\ndoor\t"Tür"\t"Go" on',
    ],
)
def test_headers_titles_and_further_columns(tmp_path, content):
    assert read(tmp_path, content) == {"car": "Wagen", "door": "Tür"}


@pytest.mark.parametrize(
    "row",
    ["of\tde", "it\tes", "English\tEnglisch", "Original\tOriginal", '"Go" button\tTaste "Los"'],
)
def test_a_first_row_that_is_a_term_stays_one(tmp_path, row):
    assert read(tmp_path, row) == dict([row.split("\t")])


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "has no terms"), ("en,de\n", "has no terms"), ("English,Deutsch\n", "taken as a header")],
)
def test_a_file_with_no_terms_or_a_doubtful_header_gets_a_warning(tmp_path, content, message):
    with pytest.warns(UserWarning) as caught:
        assert read(tmp_path, content) == {}
    assert message in str(caught[0].message)


@pytest.mark.parametrize("languages", [("en", ""), ("en", "en"), ("mul", "en")])
def test_a_header_is_believed_where_the_model_names_no_language(tmp_path, languages):
    assert read(tmp_path, "fr,en\nporte,door", languages) == {"porte": "door"}


def test_the_command_reads_a_pipe_once(lenbeam, tmp_path):
    (source := tmp_path / "in.txt").write_text("My car is red.\n")
    command = "translate", "--model", "google-t5/t5-small", "--to", "de", "-i", source
    done = lenbeam(*command, "--glossary", "/dev/stdin", stdin=b"car\tKraftwagen\n")
    assert done.stdout == b"Mein Kraftwagen ist rot.\n"
