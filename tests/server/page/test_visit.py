"""A first visit, with nothing that goes wrong."""

import re

import pytest
from playwright.sync_api import expect

from lenbeam import Flag
from tests.support.serving import HAUS, HOUSE, KEY

pytestmark = pytest.mark.slow
PHONE = {"width": 360, "height": 700}


def test_a_visit(visitor, server):
    page, text, translation = visitor.page, visitor.text, visitor.translation
    visitor.open(server, key="", languages="auto de")
    for key in "wrong", KEY:
        expect(page.locator("#key-dialog")).to_be_visible()
        expect(page.get_by_text("was not accepted")).to_be_visible(visible=key == KEY)
        page.keyboard.type(key)
        page.keyboard.press("Enter")
    expect(page.locator("#key-dialog")).to_be_hidden()

    text.fill("OK")
    expect(page.locator("#source option:checked")).to_have_text("English (a guess)")
    text.fill(f"😀 {HOUSE}")
    expect(translation).to_have_text(f"😀 {HAUS}")
    expect(page.locator("#source option:checked")).to_have_text("English (detected)")
    page.locator("#mirror span", has_text="house").hover(force=True)
    expect(page.locator(".lit")).to_have_text(["house", "Haus"])
    translation.get_by_text("klein").hover()
    expect(page.locator(".lit")).to_have_text(["small", "klein"])
    translation.press("ArrowRight")
    expect(page.locator(".lit")).to_have_text(["The", "Das"])

    wording = (other := page.locator("#alternatives button").first).text_content()
    other.press("Enter")
    expect(translation).to_have_text(wording)
    page.get_by_role("button", name="Copy").press("Enter")
    assert page.evaluate("navigator.clipboard.readText()") == wording

    page.get_by_label("Keep it within").fill("3")
    expect(page.locator("#flags")).to_contain_text("longer than your limit")
    page.get_by_label("Keep it within").fill("")

    markup = "<img src=x onerror=alert(1)>"
    text.fill(f"My car is red. {markup}")
    page.get_by_role("button", name="New glossary").click()
    page.get_by_label("Name").fill(markup)
    page.get_by_label("Term", exact=True).first.fill("car")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#glossary-problem")).to_contain_text("a term and its translation")
    page.get_by_label("Its translation").first.fill("Kraftwagen")
    page.keyboard.press("Enter")
    expect(translation).to_have_text(f"Mein Kraftwagen ist rot. {markup}")
    expect(page.locator("#glossary option:checked")).to_have_text(markup)
    expect(page.locator("main img")).to_have_count(0)

    visitor.drop({"cars.txt": "My car is red.\n"})
    assert visitor.downloaded(1) == {"cars_de.txt": "Mein Kraftwagen ist rot.\n"}
    visitor.drop({"cut.srt": "1\n00:00 -> x\nHi"})
    expect(page.locator(".job .problem")).to_contain_text("cut.srt")
    visitor.choose_file("long.txt", "".join(f"{HOUSE} {n}\n" for n in range(20_000)))
    expect(visitor.job("long.txt")).to_contain_text(re.compile(r"Translating… \d+%"))
    visitor.button("Cancel", visitor.job("long.txt")).click()

    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Its translation").first).to_have_value("Kraftwagen")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete glossary").click()
    expect(translation).to_contain_text("Mein Auto")

    text.fill(HOUSE)
    page.get_by_label("Translate into").select_option("fr")
    expect(translation).to_have_text("La maison est petite.")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert translation.bounding_box()["y"] > text.bounding_box()["y"]
    page.get_by_label("Swap the languages").press("Enter")
    expect(text).to_have_value("La maison est petite.")
    expect(page.get_by_label("Translate from")).to_have_value("fr")
    expect(page.get_by_label("Translate into")).to_have_value("en")


def test_the_openapi_page(visitor, server):
    page = visitor.page
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("Translate a text, or a list of them.")).to_be_visible()


def test_every_flag_has_plain_words(server):
    script = server("GET", "/static/flags.js").text
    assert set(re.findall(r'^  (\w+): "', script, re.MULTILINE)) == set(Flag)
