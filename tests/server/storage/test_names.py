import pytest

from lenbeam.server.storage.names import extension_of, translated_name

MANY = ["en", "it", "nb", "ca"]


@pytest.mark.parametrize(
    ("name", "sources", "wanted"),
    [
        ("film.en.srt", ["en"], "film.de.srt"),
        ("film.en.srt", MANY, "film.de.srt"),
        ("film.eng.forced.SRT", MANY, "film.de.forced.srt"),
        ("film.en-GB.vtt", ["en"], "film.de.vtt"),
        ("en.json", MANY, "de.json"),
        ("app_en_US.arb", ["en"], "app_de.arb"),
        ("my-en.md", ["en"], "my-de.md"),
        ("film.fr.srt", ["en"], "film.fr_de.srt"),
        ("garden.txt", ["en"], "garden_de.txt"),
        ("read_it.txt", MANY, "read_it_de.txt"),
        ("Dr.No.srt", MANY, "Dr.No_de.srt"),
        ("film.EN.srt", MANY, "film.de.srt"),
        ("report_EN.docx", ["en"], "report_de.docx"),
        ("app_it_IT.arb", ["it"], "app_de.arb"),
        ("IT.docx", MANY, "IT_de.docx"),
        ("Dr. Smith", ["en"], "Dr. Smith_de"),
        ("notes v1.2", ["en"], "notes v1.2_de"),
        ("README", ["en"], "README_de"),
        (".profile", ["en"], "profile_de"),
    ],
)
def test_the_name_of_a_translation(name, sources, wanted):
    assert translated_name(name, sources, "de") == wanted
    assert extension_of(name) == extension_of(wanted)  # The result is stored by its own name.
