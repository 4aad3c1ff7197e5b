"""No file is lost."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from tests.support.serving import GERMAN, HAUS, HOUSE, Server, until

pytestmark = pytest.mark.slow
CUE = "1\n00:00:01,000 --> 00:00:03,000\n{}\n\n"


def test_files_queue_and_outlast_failed_requests_and_a_reload(visitor, server):
    def fail_at_first(route):
        number = next(counts.setdefault(route.request.url, itertools.count()))
        if number == 0:
            route.fulfill(status=429, json={"message": "Busy."}, headers={"Retry-After": "0.01"})
        elif number == 1:
            route.abort()
        else:
            route.continue_()

    counts, held = {}, []
    visitor.open(server)
    visitor.page.route("**/v2/document/*", lambda route: held.append(route))
    visitor.drop({"film.en.srt": CUE.format(HOUSE), "README": HOUSE})
    visitor.drop({"third.txt": f"{HOUSE}\n"})
    visitor.until(lambda: len(held) == 2)
    expect(visitor.job("third.txt")).to_contain_text("Waiting for its turn")
    visitor["#target"].select_option("fr")  # It is too late for these files.

    visitor.page.route(re.compile("/v2/document"), fail_at_first)
    questions = []  # Closing the tab would lose the queue.
    visitor.page.once("dialog", lambda box: (questions.append(box.type), box.accept()))
    visitor.text.click()  # A browser asks only on a page that its user has touched.
    visitor.page.reload()
    assert questions == ["beforeunload"]
    wanted = {"film.de.srt": CUE.format(HAUS), "README_de": HAUS, "third_de.txt": f"{HAUS}\n"}
    assert visitor.downloaded(3) == wanted
    expect(visitor["#jobs-summary"]).to_have_text("3 of 3 files translated")

    visitor.downloads.clear()
    visitor.page.reload()
    visitor.button("Download", visitor.job("README")).click()
    assert visitor.downloaded(1) == {"README_de": HAUS}


def test_a_file_that_cannot_be_translated_gets_its_cause_and_what_to_do(visitor, server, tmp_path):
    files = {
        "empty.txt": ("", "is empty. Check"),
        "blank.srt": ("\n", "has no text to translate. Check"),
        "cut.docx": (b"PK\x03\x04", r"cut\.docx.* save it anew"),
        "old.txt": ("café".encode("cp1252"), r"old\.txt, line 1: is not UTF-8.* save it in"),
        "feed.xml": ("<rss>News</rss>", r"not supported\. Save it as Android's strings, XLIFF"),
        "scan.pdf": ("%PDF", r"not supported\. Save it as one of .*\.docx"),
    }
    visitor.open(server)
    visitor.drop({name: content for name, (content, _) in files.items()})
    for name, (_, message) in files.items():
        expect(visitor.job(name).locator(".problem")).to_have_text(re.compile(message))

    (folder := tmp_path / "letters.txt").mkdir()  # Only the browser itself can drop one.
    browser = visitor.page.context.new_cdp_session(visitor.page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for step in "dragEnter", "dragOver", "drop":
        browser.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 200, "data": data})
    expect(visitor.job("letters.txt")).to_contain_text("This is a folder. Open it")
    assert visitor.downloads == []
    expect(visitor.button("Try again")).to_have_count(0)

    visitor.text.fill("1\n" * 200)
    visitor.page.evaluate("scrollTo(0, 0)")
    expect(visitor["#job-notice"]).to_contain_text("7 failed. letters.txt: This is a folder")
    expect(visitor["#job-notice"]).not_to_contain_text("Open it")
    expect(visitor["#job-notice"]).to_be_in_viewport(ratio=1)


def test_a_file_outlasts_a_killed_server(visitor, tmp_path, students):
    arguments = tmp_path, "--model", students, "--threads=1"
    lines = 4000
    with Server(*arguments) as server:
        visitor.open(server, languages="de en")
        visitor.choose_file("long.txt", f"{GERMAN}\n" * lines)
        until(lambda: list(server.data.glob("documents/*/.result*")))
    assert not list(server.data.glob("documents/*/result.txt"))
    expect(visitor.job("long.txt")).to_contain_text("cannot be reached. The page keeps trying")
    with Server(*arguments, "--port", server.port):
        assert visitor.downloaded(1)["long_en.txt"].count("\n") == lines
