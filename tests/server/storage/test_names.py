import pytest

from lenbeam.server.storage.names import translated_name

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
        ("README", ["en"], "README_de"),
        (".profile", ["en"], "profile_de"),
    ],
)
def test_the_name_of_a_translation(name, sources, wanted):
    assert translated_name(name, sources, "de") == wanted
