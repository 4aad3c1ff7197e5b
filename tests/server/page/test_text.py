"""What the page shows belongs to the current text."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.serving import FRENCH, GERMAN, HAUS, HOUSE

pytestmark = pytest.mark.slow
CLIPBOARD = """async () => {
    const [item] = await navigator.clipboard.read();
    return [item.types, await navigator.clipboard.readText()];
}"""


def test_another_wording_has_its_own_highlights_and_warnings(visitor, server):
    visitor.open(server)
    visitor["#limit"].fill(str(len(HAUS)))
    visitor.text.fill(HOUSE)
    expect(visitor.translation).to_have_text(HAUS)
    expect(visitor["#flags li"]).to_have_count(0)
    others = server.translate(alternatives=3, max_chars=len(HAUS)).json()["alternatives"]
    longer = next(each for each in others if len(each) > len(HAUS) and "klein" in each)
    visitor["#alternatives"].get_by_text(longer, exact=True).click()
    expect(visitor["#flags"]).to_contain_text("longer than your limit")
    expect(visitor["#translation-size"]).to_have_text(f"{len(longer)} characters, limit 19")
    visitor["#mirror span"].get_by_text("small").hover(force=True)
    expect(visitor[".lit"]).to_contain_text(["small", "klein"])

    visitor.translation.select_text()
    visitor.page.keyboard.press("ControlOrMeta+C")
    assert visitor.page.evaluate(CLIPBOARD) == [["text/plain"], longer]
    visitor["#alternatives"].get_by_text(HAUS, exact=True).click()
    expect(visitor["#flags li"]).to_have_count(0)
    visitor.button("Copy").click()
    assert visitor.page.evaluate(CLIPBOARD) == [["text/plain"], HAUS]

    for wrong in "0", "-5", "1.5", "ten":
        visitor["#limit"].fill(wrong)
        expect(visitor["#flags"]).to_contain_text("The limit is not applied")
        expect(visitor["#limit"]).to_have_attribute("aria-invalid", "true")


def test_nothing_takes_an_outdated_translation_and_a_failure_can_be_tried_again(visitor, server):
    visitor.open(server)
    visitor["#limit"].fill("3")
    visitor.text.fill(HOUSE)
    expect(visitor["#flags li"]).to_have_count(1)
    held = []
    visitor.page.route("**/translate", lambda route: held.append(route))
    visitor.text.fill("The dog is big.\n" * 100)
    for name in "Copy", "Swap the languages":
        expect(visitor.button(name)).to_be_disabled()
    expect(visitor["#flags li, #alternatives button:visible, #translation span"]).to_have_count(0)

    visitor.page.evaluate("scrollTo(0, 0)")
    expect(visitor["#busy"]).to_be_in_viewport()
    held[0].abort()
    expect(visitor["#problem"]).to_contain_text("cannot be reached")
    expect(visitor.translation).to_be_empty()
    for height in 0, 1000, 9000:
        visitor.page.evaluate(f"scrollTo(0, {height})")
        expect(visitor.button("Try again")).to_be_in_viewport(ratio=1)
    visitor.page.unroute("**/translate")
    visitor.page.evaluate("scrollTo(0, 0)")
    visitor.button("Try again").click()
    expect(visitor.translation).to_contain_text("Hund")
    expect(visitor["#flags li"]).to_be_in_viewport(ratio=1)


def test_detecting_swapping_and_undoing(visitor, server):
    def shows(source, target, text):
        expect(visitor["#source option:checked"]).to_have_text(source)
        expect(visitor["#target"]).to_have_value(target)
        expect(visitor.text).to_have_value(text)

    def english_of(text, source):
        """The page asks for other wordings too, which takes a beam where the default is greedy."""
        answer = server.translate(text, source=source, target="en", alternatives=3)
        return answer.json()["translatedText"]

    visitor.open(server, languages="auto en")
    for name, code, text in ("French", "fr", FRENCH), ("German", "de", GERMAN):
        visitor.text.fill(text)
        shows(f"{name} (detected)", "en", text)
        expect(visitor.translation).to_have_text(english_of(text, code))
    visitor["#target"].select_option("ro")
    expect(visitor["#problem"]).to_contain_text("seems to be in German")
    visitor["#target"].select_option("de")
    expect(visitor["#flags"]).to_contain_text("in German already")
    expect(visitor.button("Swap the languages")).to_be_disabled()

    visitor.text.fill(HOUSE)
    visitor.button("Swap the languages").click()
    shows("German", "en", HAUS)
    expect(visitor.translation).to_have_text(english_of(HAUS, "de"))
    visitor.button("Undo").click()
    shows(re.compile("English"), "de", HOUSE)

    for undo in visitor.button("Undo").click, lambda: visitor.page.keyboard.press("Control+z"):
        visitor.button("Clear").dblclick()
        expect(visitor.text).to_be_empty()
        expect(visitor.translation).to_be_empty()
        undo()
        expect(visitor.translation).to_have_text(HAUS)
