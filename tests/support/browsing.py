"""A user of the web page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.serving import KEY, until

SCREEN = {"width": 1100, "height": 700}
REMEMBER = """items => {
    localStorage.clear();
    sessionStorage.clear();
    for (const item of Object.entries(items)) localStorage.setItem(...item);
}"""
FILES = """files => {
    const data = new DataTransfer();
    for (const [name, bytes] of files) data.items.add(new File([Uint8Array.from(bytes)], name));
    return data;
}"""


class Visitor:
    def __init__(self, page):
        self.page = page
        self.text = page.get_by_label("Text to translate")
        self.translation = page.locator("#translation")
        self.downloads = []
        self._faults = []
        page.on("pageerror", lambda error: self._faults.append(error))
        page.on(
            "console", lambda line: "Security Policy" in line.text and self._faults.append(line)
        )
        page.on("request", self._check_address)
        page.on("download", lambda download: self.downloads.append(download))

    def open(self, server, key=KEY, languages="en de"):
        """Opens the page in a browser that remembers only this much."""
        self.page.set_viewport_size(SCREEN)
        self.page.goto(f"{server.url}/static/icon.svg")
        self.page.evaluate(REMEMBER, {"key": key, "languages": languages})
        self.page.goto(server.url)
        expect(self.page.locator("#target option").first).to_be_attached()

    def leave(self):
        self.page.unroute_all(behavior="ignoreErrors")
        self.downloads.clear()
        faults, self._faults = self._faults, []
        assert faults == []

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def job(self, name):
        return self[".job"].filter(has=self.page.get_by_text(name, exact=True))

    def drop(self, files):
        listed = [
            [name, list(content.encode() if isinstance(content, str) else content)]
            for name, content in files.items()
        ]
        data = self.page.evaluate_handle(FILES, listed)
        self.page.dispatch_event("body", "drop", {"dataTransfer": data})

    def choose_file(self, name, content):
        file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        self["#file"].set_input_files(file)

    def until(self, condition):
        """The browser's events arrive only while Playwright is called."""
        until(lambda: self.page.evaluate("0") or condition(), 60)

    def downloaded(self, count):
        """Waits for so many files, and gives the text of each by its name."""
        self.until(lambda: len(self.downloads) >= count)
        return {each.suggested_filename: Path(each.path()).read_text() for each in self.downloads}

    def enter_key(self, key):
        self["#key"].fill(key)
        self["#key"].press("Enter")

    def paste(self, field, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        field.press("ControlOrMeta+V")

    def rows(self):
        """Gives the glossary's editor's rows, without the blank one at their end."""
        cells = self["#terms input"].evaluate_all("inputs => inputs.map((input) => input.value)")
        return dict(zip(cells[:-2:2], cells[1:-2:2], strict=True))

    def add_row(self, term, translation):
        row = self["#terms li"].nth(self["#terms li"].count() - 1)
        row.get_by_label("Term", exact=True).fill(term)
        row.get_by_label("Its translation").fill(translation)

    def _check_address(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")):
            self._faults.append(request.url)
