"""Single marks: colours, times and comments, symbols, and the signs of markup."""

from lenbeam.text.inline.rules.rule import ANCHOR, ENTITY, NAME, SYMBOL, Rule

_ALNUM = r"[\p{Latin}\p{N}]"
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
# A skin tone, a choice of style, a joiner, or a letter of a flag's tag.
_PICTURE_MODIFIER = r"\p{Emoji_Modifier}\uFE0E\uFE0F\u200D\U000E0020-\U000E007F"
_WARCRAFT_COLOUR = r"\|c[0-9a-fA-F]{8}"

RULES = {
    "subtitle override": Rule(ANCHOR, r"{\an8}", "[{]", r"\{\\[^{}]{1,99}\}"),
    "subtitle time": Rule(ANCHOR, "<00:01.500>", "<", r"<[\d:.]{5,20}>"),
    "comment": Rule(ANCHOR, "<!-- a note -->", "<", r"<!--.{0,999}?-->"),
    "terminal colour": Rule(ANCHOR, "\x1b[1;31m", r"\x1b", r"\x1b\[[\d;]{0,20}m"),
    "game colour": Rule(
        ANCHOR,
        r"\C[2]",
        r"[\[\u00a7]",
        r"\\[CcIi]\[\d{1,4}\]"  # RPG Maker
        r"|\u00a7(?:[a-fk-or]|\d(?=\u00a7|\p{L}{3}))",  # Minecraft, but not a law's §5.
    ),
    "colour code": Rule(
        ANCHOR,
        "~r~",
        r"[~|^]",
        r"(?<!~)~[a-z]~(?!~)"  # GTA
        rf"|{_WARCRAFT_COLOUR}|\|r(?<={_WARCRAFT_COLOUR}[^|]{{0,200}}\|r)"
        r"|(?<![\p{L}\p{N})])\^\d(?=\p{L}{2})",  # Quake
    ),
    "ampersand colour": Rule(ANCHOR, "&aGreen", "&", r"(?<![A-Z])&[0-9a-fk-or](?![a-z]*+[;=])"),
    "keycap": Rule(SYMBOL, "1\ufe0f\u20e3", r"\u20E3", r"[\d#*]\uFE0F?\u20E3"),
    "emoji": Rule(SYMBOL, "👍", f"[{_PICTURE}]", f"[{_PICTURE}][{_PICTURE}{_PICTURE_MODIFIER}]*+"),
    "escape": Rule(SYMBOL, r"\n", r"\\", r"\\[nrt]"),
    "entity": Rule(SYMBOL, "&copy;", "&", ENTITY.pattern),
    "entity in a word": Rule(
        NAME, "AT&amp;T", "&", rf"(?<={_ALNUM})(?!&nbsp;){ENTITY.pattern}(?={_ALNUM})"
    ),
    "ampersand": Rule(SYMBOL, "this & that", "&", r"(?<=\s)&(?=\s)"),
    "escaped ampersand": Rule(NAME, "&amp;", "&", r"&amp;|&#38;"),
    # A format has taken the markup out of its text. What still looks like markup is spoken of.
    "entity in text": Rule(NAME, "&nbsp;", "&", r"&#?\w{1,31}+;"),
    "sign in a word": Rule(NAME, "AT&T", "[&<>]", rf"(?<={_ALNUM})[&<>](?={_ALNUM})"),
    "sign of markup": Rule(SYMBOL, "1 < 2", "[&<>]", r"[&<>]"),
}
