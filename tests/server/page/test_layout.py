import pytest
from playwright.sync_api import expect

from tests.support.serving import HOUSE

pytestmark = pytest.mark.slow

# Gives each element that sticks out of the screen or of its parent, or whose own content does.
CUT_OFF = """() => [...document.body.querySelectorAll("*")].filter((element) => {
    if (!element.checkVisibility() || element.closest("svg, option")) return false;
    const box = element.getBoundingClientRect();
    const parent = element.parentElement.getBoundingClientRect();
    const sticksOut = box.left < 0 || box.right > Math.min(innerWidth, parent.right + 12);
    if (element.tagName === "INPUT") return sticksOut;
    if (element.matches(".languages select")) {
        const copy = element.cloneNode(true);
        copy.value = element.value;
        Object.assign(copy.style, { position: "fixed", width: "auto", maxWidth: "none" });
        element.after(copy);
        const needed = copy.offsetWidth;
        copy.remove();
        return sticksOut || needed > element.offsetWidth + 1;
    }
    const hidesLines = element.id === "text" && element.scrollHeight > element.clientHeight;
    return sticksOut || hidesLines || element.scrollWidth > element.clientWidth + 12;
}).map((element) => element.outerHTML.slice(0, 80))"""


def test_nothing_is_cut_off_on_a_narrow_screen_or_with_large_text(visitor, server):
    def check():
        for width, size in (320, 100), (320, 200), (800, 200):
            visitor.page.set_viewport_size({"width": width, "height": 568})
            visitor.page.evaluate(f"document.documentElement.style.fontSize = '{size}%'")
            assert visitor.page.evaluate(CUT_OFF) == [], (width, size)
            assert visitor.page.evaluate("document.documentElement.scrollWidth") == width

    visitor.open(server, languages="auto ro")
    check()
    visitor.text.fill(HOUSE)
    visitor["#limit"].fill("3")
    visitor.drop({f"{'long' * 20}.txt": HOUSE, "cut.srt": "1\n00:00 -> x\nHi"})
    visitor.button("New glossary").click()
    visitor["#glossary-name"].fill("A glossary with a name that is far too long for its menu")
    visitor.add_row("house", "")
    visitor.button("Save").click()
    expect(visitor["#glossary-problem"]).to_be_visible()
    check()
    visitor.page.get_by_label("Its translation").first.fill("casa")
    visitor.button("Save").click()
    expect(visitor["#jobs-summary"]).to_contain_text("1 of 2 files translated, and 1 failed")
    expect(visitor["#source option:checked"]).to_have_text("English (detected)")
    check()
    visitor.button("Change key").click()
    check()
