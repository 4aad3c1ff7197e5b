import pytest

from lenbeam import Translator
from lenbeam.translate import strings
from tests.support.files.documents import fake


@pytest.fixture(scope="package")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de")


@pytest.fixture
def seen(monkeypatch):
    """Puts a stand-in in the model's place, which writes capitals. It lists what it was given."""
    texts = []

    def translate(settings, repeats, index, given):
        texts.extend([given.text] if given.text else [])
        aligned = given._replace(aligned=given.aligned or settings.options.alignment)
        return fake(aligned, str.upper)
        yield

    monkeypatch.setattr(strings, "translate", translate)
    return texts
