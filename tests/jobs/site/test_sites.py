"""A folder as a site: which files count, copies, links between pages, and pages that are gone."""

import os
from pathlib import Path

import pytest

from lenbeam import OptionError
from tests.support.files.jobs import read_folder, read_outputs
from tests.support.files.reruns import edit

SITE = {
    "index.md": "# Home\n\nSee [the menu](guide/menu.md#cafe-menu).\n",
    "guide/menu.md": "# Café menu\n\n## Prices\n\nThey are low.\n",
    "guide/drafts/new.md": "Not yet.\n",
    "data.json": '{"a": "Some data"}\n',
    "logo.png": "\x89PNG\0",
    "empty.css": "",
    "PKGBUILD": "depends=(the house)\n",
}
PAGES = {"index.md", "guide/menu.md", "guide/drafts/new.md"}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in SITE.items():
        write(f"en/{name}", content)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")


def outputs(folder="de"):
    files = read_outputs(Path(folder))
    return {Path(name).as_posix(): data.decode() for name, data in files.items()}


def test_a_file_of_an_unknown_kind_is_skipped_and_listed(rerun):
    said = rerun("en", "de").said
    assert outputs().keys() == {*PAGES, "data.json"}
    assert "skipping en/PKGBUILD" in said and "3 files were skipped" in said
    rerun("en", "text", format="text", include="PKG*")
    assert outputs("text") == {"PKGBUILD": "DEPENDS=(THE HOUSE)\n"}


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"include": "*.md"}, PAGES),
        ({"include": ["/*.md", "*.json"]}, {"index.md", "data.json"}),
        ({"include": "guide", "exclude": "drafts/"}, {"guide/menu.md"}),
        ({"include": "guide/**/*.md"}, PAGES - {"index.md"}),
        ({"exclude": ["en/guide/", "./*.json"]}, {"index.md"}),
    ],
)
def test_patterns_choose_the_files(rerun, options, wanted):
    rerun("en", "de", **options)
    assert outputs().keys() == wanted


def test_an_excluded_folder_is_not_read_and_may_be_the_output(rerun):
    Path("en/guide/drafts/broken").symlink_to("nowhere")
    with pytest.raises(OptionError, match="--exclude can leave it out"):
        rerun("en", "en/de", exclude="drafts")
    with pytest.raises(OptionError, match="must lie outside"):
        rerun("en", "en", exclude=["*", "!index.md"])
    rerun("en", "en/de", exclude=["drafts", "/de/"])
    assert rerun("en", "en/de", exclude=["drafts", "/de/"]).seen == []
    assert outputs("en/de").keys() == {"index.md", "guide/menu.md", "data.json"}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("en", {"include": "*.mdx"}, "--include matches no file in en"),
        ("en", {"include": "PKGBUILD"}, r"such as en/PKGBUILD, of a format \(no extension\)"),
        ("en", {"exclude": "*"}, "has no files that are not excluded"),
        ("en", {"exclude": [""]}, "--exclude must be a pattern"),
        ("en", {"include": 5}, "--include must be a pattern"),
        ("en", {"exclude": "a\\"}, "a pattern that cannot be read"),
        ("en/index.md", {"copies_others": True}, "need a folder for -i"),
    ],
)
def test_a_bad_selection_is_refused(rerun, source, options, message):
    with pytest.raises(OptionError, match=message):
        rerun(source, "de", **options)
    assert not Path("de").exists()


def test_others_are_copied_once_and_renewed(rerun, capsys):
    options = {"include": "*.md", "exclude": "drafts", "copies_others": True}
    Path("en/PKGBUILD").chmod(0o700)
    said = rerun("en", "de", **options).said
    assert "4 files were copied" in said and "skip" not in said
    assert {name: outputs()[name] for name in SITE.keys() - PAGES}.items() <= SITE.items()
    assert Path("de/PKGBUILD").stat().st_mode == Path("en/PKGBUILD").stat().st_mode

    before = read_folder(Path("de")), Path("de").stat().st_mtime_ns
    assert "copied" not in rerun("en", "de", **options).said
    assert (read_folder(Path("de")), Path("de").stat().st_mtime_ns) == before

    write("en/empty.css", "p {}")
    Path("de/logo.png").unlink()
    assert rerun("en", "de", checks=True, **options).pending == 2
    assert "empty.css: stale: a copy of" in capsys.readouterr().out
    assert "2 files were copied" in rerun("en", "de", **options).said
    assert outputs()["empty.css"] == "p {}"


def test_a_persons_file_is_never_replaced_by_a_copy(rerun):
    write("de/PKGBUILD", "ours")
    assert "PKGBUILD is kept" in rerun("en", "de", copies_others=True).said
    write("de/logo.png", "a German logo")
    assert "logo.png" not in rerun("en", "de", copies_others=True).said
    write("en/logo.png", "a new logo")
    assert "logo.png is kept" in rerun("en", "de", copies_others=True, force=True).said
    assert (outputs()["PKGBUILD"], outputs()["logo.png"]) == ("ours", "a German logo")


def test_a_copy_gives_way_to_a_translation_and_not_the_other_way(rerun):
    rerun("en", "de", include="index.md", copies_others=True)
    write("en/guide/drafts/new.md", "Now.\n")
    rerun("en", "de")
    translated = outputs()
    assert (translated["guide/drafts/new.md"], translated["data.json"]) == (
        "NOW.\n",
        '{"a": "SOME DATA"}\n',
    )
    assert "kept, since" not in rerun("en", "de", include="index.md", copies_others=True).said
    assert outputs() == translated


def test_outputs_whose_source_is_gone_are_named_and_stay(rerun, capsys):
    rerun("en", "de", copies_others=True)
    write("de/imprint.md", "Nur bei uns.\n")
    before = outputs()
    for name in "logo.png", "guide/drafts/new.md":
        Path("en", name).unlink()
    said = rerun("en", "de", include="index.md").said.replace(os.sep, "/")
    assert "de/logo.png is kept, though its source en/logo.png is gone" in said
    assert "de/guide/drafts/new.md is kept" in said and "2 outputs have no source" in said
    assert rerun("en", "de", checks=True, exclude="drafts").pending == 1
    assert "logo.png: gone from the source" in capsys.readouterr().out
    assert outputs() == before


def test_a_run_says_how_to_carry_corrections_over_a_rename(rerun):
    write("app/old.json", '{"a": "Open", "b": "Clear"}')
    rerun("app", "de")
    write("de/old.json", '{"a": "Auf", "b": "CLEAR"}')
    Path("app/old.json").unlink()
    write("app/new.json", '{"a": "Open", "b": "Keep"}')
    assert "move this output and .old.json.lenbeam to the new name" in rerun("app", "de").said

    Path("de/old.json").replace("de/new.json")
    Path("de/.new.json.lenbeam").unlink()
    said = rerun("app", "de").said.replace(os.sep, "/")
    assert "the record de/.old.json.lenbeam has no output" in said
    assert "2 strings count as people's" in said
    assert rerun("app", "de", checks=True).pending == 0

    Path("de/.old.json.lenbeam").replace("de/.new.json.lenbeam")
    assert "record" not in rerun("app", "de").said
    assert Path("de/new.json").read_text() == '{"a": "Auf", "b": "KEEP"}'


@pytest.mark.parametrize(
    "link",
    [
        "[a](guide/menu.md#prices)",
        "[a](/docs/guide/menu/#prices)",
        "[a]: <./guide/menu.html#Prices>",
        '<a href="permalink#prices">a</a>',
    ],
)
def test_a_new_link_gives_a_corrected_heading_its_anchor(rerun, link):
    rerun("en", "de")
    menu = Path("de/guide/menu.md")
    assert outputs()["guide/menu.md"].startswith('# CAFÉ MENU<a id="cafe-menu"></a>\n\n## PRICES\n')
    edit(menu, "PRICES", "Preise")
    edit(menu, "CAFÉ MENU", "Getränke")
    write("en/guide/drafts/new.md", f"{link}\n")
    ran = rerun("en", "de")
    wanted = '# Getränke<a id="cafe-menu"></a>\n\n## Preise<a id="prices"></a>\n\nTHEY ARE LOW.\n'
    assert outputs()["guide/menu.md"] == wanted
    assert "set aside" not in ran.counts and set(ran.seen) <= {"a"}
    assert rerun("en", "de", checks=True).pending == 0

    rerun("en/guide/menu.md", menu)  # It knows of no other page, and the anchors stay.
    assert outputs()["guide/menu.md"] == wanted


def test_an_anchor_follows_its_source_heading(rerun):
    rerun("en", "de")
    edit(Path("en/guide/menu.md"), "Café menu", "Drinks")
    edit(Path("en/index.md"), "cafe-menu", "drinks")
    write("en/other.md", "[a](https://example.org/menu#prices) [b](index.md#prices)\n")
    rerun("en", "de")
    assert outputs()["guide/menu.md"].startswith('# DRINKS<a id="drinks"></a>\n\n## PRICES\n')
