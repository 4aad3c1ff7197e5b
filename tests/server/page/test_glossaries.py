import pytest
from playwright.sync_api import expect

from tests.support.serving import FRENCH, GERMAN

pytestmark = pytest.mark.slow
EN_DE = {"source_lang": "en", "target_lang": "de"}


@pytest.fixture
def glossary(visitor, server):
    """The path of one that is chosen on the page."""
    terms = {"name": "Cars", "entries": "car\tKraftwagen\nbus\tBus\nvan\tVan"}
    id = server("POST", "/v2/glossaries", json=EN_DE | terms).json()["glossary_id"]
    visitor.open(server, languages="auto de")
    visitor["#glossary"].select_option(id)
    yield f"/v3/glossaries/{id}"
    server("DELETE", f"/v3/glossaries/{id}")


def test_the_choice_stays_and_the_page_says_when_it_does_not_apply(visitor, server, glossary):
    visitor.page.reload()
    visitor.text.fill("My car is red.")
    expect(visitor.translation).to_have_text("Mein Kraftwagen ist rot.")
    visitor["#target"].select_option("fr")
    expect(visitor["#flags"]).to_contain_text("“Cars” has no terms from English into French")
    visitor["#target"].select_option("de")
    expect(visitor.translation).to_have_text("Mein Kraftwagen ist rot.")
    visitor.text.fill(GERMAN)  # The glossary does not make it English.
    expect(visitor["#source option:checked"]).to_have_text("German (detected)")

    server("DELETE", glossary)
    visitor.text.fill("My car is red.")
    expect(visitor["#flags"]).to_contain_text("has been deleted")
    expect(visitor.translation).to_contain_text("Mein Auto")


def test_a_glossary_does_not_make_another_language_its_own(visitor, glossary):
    visitor.text.fill("Jeg har en lille hund.")  # It may be Danish or Norwegian.
    expect(visitor["#problem"]).to_contain_text("seems to be in Danish")
    visitor.drop({"french.txt": FRENCH, "english.txt": "My car is red."})
    expect(visitor.job("french.txt")).to_contain_text("seems to be in French")
    assert visitor.downloaded(1) == {"english_de.txt": "Mein Kraftwagen ist rot."}


def test_two_editors_keep_each_others_terms(visitor, server, glossary):
    def save_elsewhere(entries):
        server("PUT", f"{glossary}/dictionaries", json=EN_DE | {"entries": entries})

    def interfere(route):
        save_elsewhere("car\tWagen\nbus\tBus\ntram\tTram\nship\tSchiff")
        route.continue_()

    visitor.button("Edit").click()
    translations = visitor.page.get_by_label("Its translation")
    expect(translations).to_have_count(4)
    translations.nth(0).fill("Karre")
    for field in visitor["#terms li"].nth(1).locator("input").all():
        field.clear()
    visitor.add_row("bike", "Rad")

    save_elsewhere("car\tWagen\nbus\tBus\ntram\tTram")
    server("PATCH", glossary, json={"name": "Renamed"})
    visitor.button("Save").click()
    expect(visitor["#glossary-problem"]).to_contain_text("just saved “car” as “Wagen”")
    visitor.page.route("**/dictionaries", interfere, times=1)
    visitor.button("Save").click()
    expect(visitor["#glossary option:checked"]).to_have_text("Renamed")
    (saved,) = server("GET", f"{glossary}/entries", params=EN_DE).json()["dictionaries"]
    assert saved["entries"] == "car\tKarre\nbike\tRad\ntram\tTram\nship\tSchiff"


def test_pasting_marking_asking_and_saving_once(visitor, server):
    def marked():
        return visitor["#terms [aria-invalid=true]"].first

    visitor.open(server)
    visitor.button("New glossary").click()
    visitor["#glossary-name"].fill("Pasted")
    blank = visitor["#terms input"].last
    visitor.paste(blank, "car\tAuto\nalone\n")
    expect(visitor["#glossary-problem"]).to_contain_text("line 2: must be a term and its")
    visitor.paste(blank, 'English\tGerman\tNote\r\n"the ""A"""\tdas A\t\r\ncar\tAuto\tours\r\n')
    expect(visitor["#glossary-note"]).to_contain_text("Added 2 terms")
    visitor.drop({"more.csv": 'bus,"Bus, rot"\n', "old.csv": "door,Tür\n".encode("cp1252")})
    expect(visitor["#glossary-problem"]).to_contain_text("old.csv cannot be read as text in UTF-8")
    expect(visitor["#glossary-note"]).to_contain_text("Added 1 term.")
    assert visitor.rows() == {'the "A"': "das A", "car": "Auto", "bus": "Bus, rot"}

    visitor.add_row("car", "Wagen")
    for term, problem in ("car", "a second translation"), ("a " * 40, "over 32 words"):
        visitor["#terms [name=term]"].nth(3).fill(term)
        visitor.button("Save").click()
        expect(visitor["#glossary-problem"]).to_contain_text(problem)
        expect(marked()).to_have_value(term)
        expect(marked()).to_be_focused()
    marked().fill("van")

    questions = []
    visitor.page.on("dialog", refuse := lambda box: (questions.append(box.message), box.dismiss()))
    visitor.button("Cancel").click()
    for _ in range(3):  # The browser overrules a page that resists Escape twice.
        visitor.page.keyboard.press("Escape")
        expect(visitor["#glossary-dialog"]).to_be_visible()
    visitor.page.remove_listener("dialog", refuse)
    assert len(questions) > 1 and len(visitor.rows()) == 4

    visitor["#save-glossary"].evaluate("button => { button.click(); button.click(); }")
    expect(visitor["#glossary option:checked"]).to_have_text("Pasted")
    listed = server("GET", "/v2/glossaries").json()["glossaries"]
    assert [each["entry_count"] for each in listed if each["name"] == "Pasted"] == [4]
