"""What no sentence runs across."""

from lenbeam._util.patterns import pattern
from lenbeam.text.inline.rules.rule import BREAK, Rule, any_of
from lenbeam.text.inline.rules.tags import REST_OF_TAG

LINE_SPACE = pattern(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")

# Within quotation marks or parentheses, a > does not end one of its tags.
FREEMARKER_BODY = r"""(?:"[^"]{0,200}+"|\([^()]{0,200}+\)|[^<>]){0,400}+"""
_IN_DOUBLE_BRACES = any_of(
    "[<%#/^!>]",  # Hugo's shortcodes, Handlebars and Mustache
    r"(?:else|end)\b(?![.,_])",  # Go's templates
    r"(?:if|range|with|define|block)\s(?!\})",
)
_IN_BRACES = any_of(
    "[#/](?:if|each|await|key|snippet|foreach)|:?else|:then|:catch",  # Svelte
    r"(?:if|elseif|foreach)\s",  # Smarty
)
_IN_DOUBLE_ANGLES = any_of(
    "/[a-z]++|else|endif", "(?:if|elseif|set|jump|goto|for|switch|case) (?:(?!<<).){1,200}?"
)
# A template's tag that writes nothing itself.
TEMPLATE_STATEMENT = (
    r"\{%(?:(?!\{%)(?s:.)){0,999}?%\}"  # Jinja and Liquid
    r"|<%(?![=\w])(?:(?!<%)(?s:.)){0,999}?%>"  # ERB
    r"|\{\{[-~]?\s?" + _IN_DOUBLE_BRACES + r"(?:(?!\{\{)(?s:.)){0,999}?\}\}"
    r"|\{" + _IN_BRACES + r"(?<!\w(?=\w))[^{}]{0,200}+\}"
    rf"|</?#(?![0-9a-fA-F]{{3,8}}>)[a-z]{FREEMARKER_BODY}>"  # But not Unity's colour <#f00>.
    rf"|<<{_IN_DOUBLE_ANGLES}>>"  # Twine and Yarn
)

_PLURAL_RANGE = any_of(
    r"\{ ?\d[\d, ]*+\}",  # {1, 2}
    r"[\[\]] ?(?:-?\d++|\*|-Inf) ?, ?(?:-?\d++|\*|\+?Inf) ?[\[\]]",  # [2,*] and ]1,Inf[
)

RULES = {
    "gap": Rule(BREAK, "a \n b", LINE_SPACE.pattern, rf"(?:(?<! ) ++)?{LINE_SPACE.pattern}\s*+"),
    "wide gap": Rule(BREAK, "a   b", ("   ",), " {3,}+"),
    "block tag": Rule(
        BREAK, "<br/>", "<", rf"(?i:</?(?:br|hr|p|div|li|[uo]l|t[dhr]|h[1-6]){REST_OF_TAG})"
    ),
    "template block": Rule(BREAK, "{% if user %}", "[{<]", TEMPLATE_STATEMENT),
    # These part the forms of a plural in Laravel, Symfony and vue-i18n.
    "plural range": Rule(
        BREAK,
        "{0} None|[1,*] Some",
        "[|]",
        rf"\A{_PLURAL_RANGE} *+(?=[^|]*+\| *+{_PLURAL_RANGE})"  # The first, if another follows.
        rf"|\| *+{_PLURAL_RANGE} *+",
    ),
    "bar": Rule(
        BREAK,
        "one car | two cars",
        "[|]",
        r" \| "
        r"|(?<=[.!?])\|"  # After a sentence.
        r"|(?<=\w)\|(?=[{%:]|\p{Lu}\p{Ll}* )",  # Before a placeholder, or a sentence.
    ),
    "bar between words": Rule(
        BREAK,
        "car|cars",
        "[|]",
        r"\|(?<=\w\|)(?=\w)"
        r"(?<![\[<({=][^\s\])>}]{0,99})",  # But not within brackets, as in [on|off].
    ),
}
