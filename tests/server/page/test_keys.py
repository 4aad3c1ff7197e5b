"""Nothing of one key's stays on the page for the next."""

import pytest
from playwright.sync_api import expect

from tests.support.serving import HAUS, HOUSE, KEY, OTHER_KEY

pytestmark = pytest.mark.slow
TERMS = {"name": "Private", "source_lang": "en", "target_lang": "de", "entries": "a\tb"}
STORED_FILES = """() => new Promise((resolve) => {
    indexedDB.open("lenbeam").onsuccess = ({ target }) => {
        const counting = target.result.transaction("files").objectStore("files").count();
        counting.onsuccess = () => resolve(counting.result);
    };
})"""


@pytest.fixture
def used(visitor, server):
    """The page, with a glossary and a file of the first key."""
    made = server("POST", "/v2/glossaries", json=TERMS).json()
    visitor.open(server)
    visitor["#glossary"].select_option(made["glossary_id"])
    visitor.drop({"private.txt": HOUSE})
    visitor.downloaded(1)
    yield visitor
    server("DELETE", f"/v2/glossaries/{made['glossary_id']}")


def stored_key(visitor):
    return visitor.page.evaluate("localStorage.getItem('key')")


def check_cleared(visitor, key):
    expect(visitor["#key-dialog"]).to_be_hidden()
    expect(visitor[".job"]).to_have_count(0)
    expect(visitor["#glossary option"]).to_have_text(["None"])
    assert stored_key(visitor) == key
    assert visitor.page.evaluate(STORED_FILES) == 0
    assert "private" not in visitor.page.evaluate("JSON.stringify(sessionStorage)")


def test_only_an_accepted_key_changes_anything(used):
    used.button("Change key").click()
    used.enter_key("wrong")
    expect(used["#key-problem"]).to_have_text("That key was not accepted.")
    used["#key"].fill(OTHER_KEY)
    used.page.keyboard.press("Escape")
    expect(used["#key-dialog"]).to_be_hidden()
    expect(used.job("private.txt")).to_be_visible()
    assert stored_key(used) == KEY

    used.button("Change key").click()
    expect(used["#key"]).to_be_empty()
    used.enter_key(OTHER_KEY)
    check_cleared(used, OTHER_KEY)


def test_a_key_that_is_entered_after_a_refusal_gets_only_the_file_that_waited(used):
    refusal = {"status": 403, "json": {"message": "No"}, "headers": {"WWW-Authenticate": "Bearer"}}
    used.page.route("**/v2/document", lambda route: route.fulfill(**refusal), times=1)
    used.drop({"next.txt": HOUSE})
    expect(used["#key-problem"]).to_contain_text("no longer accepts")
    used.enter_key(OTHER_KEY)
    assert used.downloaded(2)["next_de.txt"] == HAUS
    used.button("Close", used.job("next.txt")).click()
    check_cleared(used, OTHER_KEY)


def test_a_key_that_is_forgotten_in_one_tab_is_gone_from_all(used, server):
    other = used.page.context.new_page()
    other.goto(server.url)
    other.get_by_role("button", name="Change key").click()
    other.get_by_role("button", name="Forget the key").click()
    expect(other.locator("#problem")).to_contain_text("needs a key")
    other.close()
    check_cleared(used, None)

    used.text.fill(HOUSE)
    used.button("Enter a key").click()
    used.enter_key(KEY)
    expect(used.translation).to_have_text(HAUS)
