"""Plain text, a format's text and a program's messages share one grammar."""

import pytest

from lenbeam.formats.messages import placeholders
from lenbeam.pieces import Inline, Role, plain, spans_of, unprotected
from lenbeam.text.alignment import Alignment
from lenbeam.text.inline import grammar
from lenbeam.text.inline.masking import Masked
from lenbeam.text.inline.scanning import protect
from lenbeam.text.readable import Reader

READER = Reader(lambda character: True)


def roles(pieces):
    return " ".join(span.role.name + "!" * span.is_positional for span in spans_of(pieces))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Put %s in %1$s or {} and {0}", "WORD! WORD WORD! WORD"),
        ("So %sclick here%s now", "OPEN! CLOSE!"),
        ('See <a href="%s">this</a> or <a href="http://a/%20b">that</a>', "OPEN! CLOSE OPEN CLOSE"),
        ("Give a '<file>' or a <tag/> to --in=<name>", "WORD WORD WORD"),
        ("A <link>pair</link> and a<img src=a>picture", "OPEN CLOSE MARK"),
        ("A long<wbr>word<!-- a -->too", "ANCHOR ANCHOR"),
    ],
)
def test_a_line_and_a_message_give_their_spans_the_same_roles(text, wanted):
    assert roles(protect((text,), grammar.PLAIN_TEXT, READER)) == wanted
    assert roles(placeholders.marked([text], placeholders.USUAL)) == wanted


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("See <http://a.org/b> now", "See X1 now"),
        ("Use <div> or &nbsp; at AT&T", "Use X1 or X2 at X3"),
    ],
)
def test_what_looks_like_markup_in_a_formats_text_is_text(text, shown):
    pieces = protect((text,), grammar.FORMAT_TEXT, READER)
    assert Masked(pieces, READER, "X").text == shown
    assert "".join(unprotected(pieces)) == text


def test_a_formats_word_takes_its_ending_and_comes_back_itself():
    code = Inline(Role.WORD, text="list")
    masked = Masked(protect(("Two ", code, "s here"), grammar.FORMAT_TEXT, READER), READER, "X")
    assert masked.text == "Two X1 here"
    assert masked.restore("Hier X1", None).pieces == ("Hier ", code, "s")


def test_a_positional_tag_keeps_its_turn_and_its_pair():
    masked = Masked(
        protect(('%s has <a b="%s">it</a> now',), grammar.PLAIN_TEXT, READER), READER, "X"
    )
    written = "Jetzt hat es X1"
    restored = masked.restore(written, lambda: Alignment.in_order(masked.text, written))
    assert (plain(restored.pieces), restored.is_sure) == ('Jetzt hat %s es<a b="%s"> </a>', False)
