"""Signs that a prompted model replied to its text, and did not just translate it.

They take 5 of 6,000 translations of newstest2013, which people made, for replies.
"""

from lenbeam._util.patterns import pattern

_QUESTION_MARK = r"[?\uff1f\u061f\u055e\u1367\u037e]"
_ASKS = pattern(rf"{_QUESTION_MARK}\W*$")
# Greek asks with a semicolon, and Japanese, Thai and Lao may ask with no mark at all.
_MAY_ASK = pattern(rf"{_QUESTION_MARK}|\p{{Greek}}\W*;|[\p{{Hiragana}}\p{{Thai}}\p{{Lao}}]")
# A label such as "German:", or a phrase such as "Here is the translation:", with more after it.
_PREFACE = pattern(r"[^:\uff1a]{2,60}+(?::\s++|\uff1a)\S")
# A translator may write a colon for any of these.
_MAY_BECOME_COLON = pattern(
    r"[:;,(\u2013\u2014]|\s-"
    r"|[\uff1a\uff1b\uff0c\u3001\u060c]"  # Those of Chinese, Japanese and Arabic.
    r"|(?<!\w)\p{Quotation_Mark}"
)


def is_reply(source: str, text: str) -> bool:
    """Tells whether the text answers a question in the source, or has a preface of its own."""
    if _ASKS.search(source) and not _MAY_ASK.search(text):
        return True
    return bool(_PREFACE.match(text)) and not _MAY_BECOME_COLON.search(source)
