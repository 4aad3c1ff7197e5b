"""Addresses and paths."""

from lenbeam.text.inline.letters import FIRST, IN_ADDRESS, LATIN, NEXT, OTHER, RUN_ON_NAME
from lenbeam.text.inline.rules.rule import NAME, NAME_END, NAME_START, TEXT, Rule, any_of

_SCHEME = r"[a-z]{2,9}://"
_PARENTHESES = rf"\((?:(?![()]){IN_ADDRESS}){{0,200}}+\)"
_LABEL = rf"{NEXT}(?:-*+{NEXT})*+"  # Of a domain.
_COMMON_DOMAIN = r"\.(?:com|org|net|edu|gov|io)"
_FILE_NAME = rf"(?:[.-]*+{NEXT})++"
_RUN_ON_OR_FILE_NAME = any_of(f"{RUN_ON_NAME}(?:{_FILE_NAME})?", _FILE_NAME)

_DRIVE = r"[A-Za-z]:\\"
# A backslash means a path, unless each one could be an escape such as \n, or a game's \V[1].
_UP_TO_A_BACKSLASH = r"(?:[!-\[\]-~\p{Latin}]|\\[nrt]){0,200}+\\(?!.\[\d)\S"
_FOLDER_IN_OTHER_SCRIPT = rf"(?<!{OTHER}){OTHER}{{1,99}}+(?=\\(?![nrt]|.\[\d)\w)"

RULES = {
    "address": Rule(
        NAME,
        "https://example.org/a_(b)",
        r"://|\.(?<=www\.)|:(?<=mailto:)",
        rf"(?<!{LATIN})(?:{_SCHEME}|www\.|mailto:)"
        rf"(?:(?![<>()]){IN_ADDRESS}|{_PARENTHESES})+"
        r"(?<![.,;:!?'\]\u2019]|-(?=\w))",  # A last mark is the sentence's.
    ),
    # Where a per cent sign is not special, that of an address begins no placeholder.
    "address as text": Rule(
        TEXT,
        "https://example.org/a%20dog",
        "/",
        rf"(?<!{LATIN}){_SCHEME}(?:(?![<>{{}}]){IN_ADDRESS})*+(?<!%\w)",
    ),
    "e-mail address": Rule(
        NAME,
        "info@example.org",
        "@",
        rf"{FIRST}(?:{NEXT}|[.+-]){{0,63}}+@{_LABEL}(?:\.{_LABEL})++",
    ),
    "domain": Rule(
        NAME,
        "example.org/help",
        _COMMON_DOMAIN,
        rf"(?:{NAME_START}|(?<=/))"
        rf"[a-z0-9][a-z0-9.-]{{0,99}}{_COMMON_DOMAIN}{NAME_END}"
        rf"(?:/++{_FILE_NAME})*+",
    ),
    "windows path": Rule(
        NAME,
        r"C:\Users\Public",
        r"\\",
        rf"(?:(?<![!#-&)-~\p{{Latin}}])|(?<={OTHER}-))(?!-)"  # It begins a word.
        rf"(?:(?={_DRIVE}|{_UP_TO_A_BACKSLASH})|{_FOLDER_IN_OTHER_SCRIPT})"
        rf"{IN_ADDRESS}+"
        r"(?<![.,;:!?)']|-(?=\w))",  # A last mark is the sentence's.
    ),
    "unix path": Rule(
        NAME,
        "~/.config/app",
        r"/(?<![A-Za-z0-9]/)",
        rf"(?<!{LATIN}|[/<])"
        rf"(?:(?<!{OTHER})|(?=[~.]*+/[A-Za-z]))"  # Only a Latin path may touch another script.
        r"(?:~|\.\.?)?"
        rf"/{_FILE_NAME}(?:/{_RUN_ON_OR_FILE_NAME})++/?",
    ),
    "handle": Rule(  # Also a value of Razor's.
        NAME, "@Model.Name", "@", rf"(?<!{LATIN}|@)@[A-Za-z_]{LATIN}++(?:\.[A-Za-z]{LATIN}++)*+"
    ),
}
