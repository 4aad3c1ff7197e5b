"""The web page, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from lenbeam import Flag
from tests.support.serving import HAUS, HOUSE, KEY

pytestmark = pytest.mark.slow

# So that neither the page nor the browser itself can reach another host.
ALONE = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PHONE = {"width": 360, "height": 700}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def tab(need):
    need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=ALONE)
        yield browser.new_page(permissions=["clipboard-read"])


@pytest.fixture
def page(tab, server):
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    tab.on("request", lambda each: server.url in each.url or faults.append(each.url))
    yield tab
    assert [each for each in faults if not str(each).startswith("data:")] == []


def test_a_visit(page, server):
    """One visit has all the steps, since loading a page costs more than any of them."""
    text, translation = page.get_by_label("Text to translate"), page.locator("#translation")
    page.goto(server.url)
    for key in "wrong", KEY:
        expect(page.locator("#key-dialog")).to_be_visible()
        expect(page.get_by_text("was not accepted")).to_be_visible(visible=key == KEY)
        page.keyboard.type(key)
        page.keyboard.press("Enter")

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
    expect(page.locator("#flags")).to_contain_text("fits your limit")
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

    def drop(name, content):
        make = (
            "([n, c]) => { const d = new DataTransfer(); d.items.add(new File([c], n)); return d }"
        )
        data = page.evaluate_handle(make, [name, content])
        page.dispatch_event("body", "drop", {"dataTransfer": data})

    with page.expect_download() as download:
        drop("cars.txt", "My car is red.\n")
    assert download.value.suggested_filename == "cars_de.txt"
    assert Path(download.value.path()).read_text() == "Mein Kraftwagen ist rot.\n"
    drop("cut.srt", "1\n00:00 -> x\nHi")
    expect(page.locator("#job-state.problem")).to_contain_text("cut.srt")
    drop("long.txt", "".join(f"{HOUSE} {n}\n" for n in range(20_000)))
    expect(page.locator("#job-state")).to_contain_text(re.compile(r"Translating… \d+%"))
    page.locator("#job").get_by_role("button", name="Cancel").click()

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


def test_the_openapi_page(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("Translate a text, or a list of them.")).to_be_visible()


def test_every_flag_has_plain_words(server):
    script = server("GET", "/static/shared.js").text
    assert set(re.findall(r'^  (\w+): "', script, re.MULTILINE)) == set(Flag)
