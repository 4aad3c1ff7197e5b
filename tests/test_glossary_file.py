"""A glossary's file."""

import pytest

from lenbeam import LenbeamError
from lenbeam.text.glossary_file import open_glossary

ENTRIES = {"trade": "Warenverkehr", "Acme, Inc.": "Acme, Inc.", 'the 5" disk': "Diskette"}


def read(tmp_path, content):
    (path := tmp_path / "terms.csv").write_bytes(content.encode())
    return open_glossary(path, ("en", "de")).entries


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
    assert read(tmp_path, content) == ENTRIES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\n\ntrade\tX\nc\td\ntrade\tY\n", "line 5: gives 'trade' as 'Y', but line 3 as 'X'"),
        ("a\tb\nlonely\n", "line 2: must be a term and its translation"),
        ("a,b\nc,d,e\n", "line 2: .* has 3 cells"),
        ("a,b\n,d\n", "line 2: needs a term and its translation"),
        ('a,b\n"c,d\ne,f\n', "line 2: is not CSV"),
        ("de\ten\nHandel\ttrade\n", "line 1: .* the other way"),
        ("word " * 40 + "\tx", "line 1: has a term of over 32 words"),
        ("a\0b", "line 1: has a NUL"),
    ],
)
def test_a_bad_file_gets_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(LenbeamError, match=f"terms.csv, {message}"):
        read(tmp_path, content)
