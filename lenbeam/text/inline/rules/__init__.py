"""The forms of what is not prose in a text: placeholders, tags, addresses, code and symbols.

Each form is a row in one of this folder's tables. To teach lenbeam a new one, add its row, and name
it in each syntax of grammar.py that has it.

A span's open end is matched with letters.py, and never with `\\w` or `\\b`. Every repeat is bounded
or possessive, so that no text takes quadratic time.
"""

from lenbeam.text.inline.rules import addresses, breaks, code, marks, names, placeholders, tags

RULES = {
    **placeholders.IN_ANY_TEXT,
    **placeholders.DECLARED,
    **addresses.RULES,
    **code.RULES,
    **names.RULES,
    **tags.RULES,
    **marks.RULES,
    **breaks.RULES,
}
