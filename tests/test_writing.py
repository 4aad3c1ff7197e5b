"""Text as people write it: in capitals, in Title Case, as labels and with placeholders."""

import pytest

from lenbeam import Translator
from lenbeam.text.readable import Reader
from lenbeam.text.spans import find_spans


@pytest.fixture(scope="module")
def translator():
    return Translator("google-t5/t5-small", target="de")


@pytest.mark.parametrize(
    ("line", "placeholders"),
    [
        ("The user $1 has sent you $2 messages.", ["$1", "$2"]),
        ("$3 was moved by $1.", ["$3", "$1"]),
        ("$2 is gone", ["$2"]),
        ("$1Click here$2 to go on", ["$1", "$2"]),
        ("$1 paid $5.99, or $8 with tax.", ["$1"]),
        ("It cost $1 million, $2bn, $1m, $1.50, $1,000, $1 000, US$1, $15 or $5.", []),
        ("A $1-billion deal, or $2 Milliarden.", []),
        ("Hello [[name]], see [[ user.id ]] now.", ["[[name]]", "[[ user.id ]]"]),
        ("It was [[as they all said]] late [sic].", []),
        ("%@ sent %2$@ to %#@people@.", ["%@", "%2$@", "%#@people@"]),
        (":Attribute must be over :min (or :max).", [":Attribute", ":min", ":max"]),
        ('Open ":name" now :smile:', [":name", ":smile:"]),
        ("Note:this is at 10:30, or 3 :1, :D :p :-) :DD and so : on.", []),
        ('See "Title":here, (this):there and std::vector.', []),
    ],
)
def test_placeholders_and_what_only_looks_like_them(line, placeholders):
    spans = find_spans(line, Reader(lambda character: True))
    assert [line[start:end] for start, end, _ in spans] == placeholders
