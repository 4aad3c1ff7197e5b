"""Every example in the manual runs and prints what its comment says, and every link resolves.

A page's blocks run in order, in one folder of stand-ins for the files that they name.
"""

import inspect
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from lenbeam import Translator
from lenbeam._util import machine
from lenbeam.cli import lenbeam as command
from tests.support.files import memories, word
from tests.support.mock_catalogue import STUDENT, MockCatalogue
from tests.support.networks import argos, speech, toy
from tests.support.paths import FIXTURES, ROOT
from tests.support.serving import Server

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
MAX_PAGES = 26
MAX_WORDS = 30_000
MAX_FILES = 16
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)

# The commands that have one of these patterns are not run, for that reason. Their make targets,
# their extras or their flags are checked instead.
NOT_RUN = {
    r"^make ": "it builds the project, and then runs these tests or trains for hours",
    r"^pip install ": "it changes the environment; test_install.py installs a wheel",
    r"^lenbeam serve": "it runs until it is stopped; tests/server starts it",
    r"^lenbeam bench": "it takes two minutes; test_bench_command.py runs it on a tiny model",
    r"^torchrun ": "each process imports torch; test_training.py trains with two",
    r" --ray head-node": "it needs a cluster; test_jobs.py starts a local one",
    r" --device cuda": "it needs a GPU",
    r" -o lenbeam/models/shipped/": "it fits the shipped predictor, which takes minutes",
}

# Each of these downloads is replaced by a tiny model of its family.
LARGE_MODELS = {
    "facebook/bart-large-cnn": "bart",
    "facebook/nllb-200-distilled-600M": "nllb",
    "Helsinki-NLP/opus-mt-en-de": "marian-separate",
}

FILES = {
    "news.en": "The house is small.\n",
    "news.de": "Das Haus ist klein.\n",
    "newstest2014.en": "The house is small.\nThe dog is big.\n",
    "newstest2014.de": "Das Haus ist klein.\nDer Hund ist groß.\n",
    "docs/install.md": "# The house\n",
    "examples/sample.en": "The house is small.\n",
    "articles.txt": "The house is small.\n",
    "guide.md": "# The house\n",
    "docs/guide.md": "# The house\n",
    "index.html": "<p>The house is small.\n",
    "products.csv": "id,description\n1,The house is small.\n",
    "legal.tmx": memories.tmx({"en": "Ask {name}.", "de": "Bitte wenden Sie sich an {name}."}),
    "terms.tsv": "house\tGebäude\n",
    "english/news.txt": "The house is small.\n",
    "film.en.srt": "1\n00:00:01,000 --> 00:00:03,000\nThe house is small.\n",
    "locales/en.json": '{"house": "The house is small."}\n',
    "values/strings.xml": '<resources><string name="a">The house is small.</string></resources>',
    "values-de/strings.xml": "<resources/>",
    "messages.pot": 'msgid "The house is small."\nmsgstr ""\n',
}


def text_of(page):
    return (ROOT / page).read_text()


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def commands_of(block):
    return block.replace("\\\n", " ").splitlines()


def write_student(folder, source, target):
    model = shutil.copytree(STUDENT, folder)
    languages = {"sourceLanguage": source, "targetLanguage": target}
    Path(model, "metadata.json").write_text(json.dumps(languages))


def write_runs():
    """A config that trains in two steps, and two trained models for an ensemble."""
    config = toy.write_config(Path("examples"), steps=2, validate_every=2, checkpoint_every=2)
    content = config.read_text().replace('"run"', '"../runs/multi30k"')
    config.with_name("multi30k.toml").write_text(content)
    shutil.copytree(FIXTURES / "stored/2/run", "runs/a")
    shutil.copytree(FIXTURES / "stored/2-recurrent/run", "runs/b")


def with_stand_ins(page, fixture):
    """Writes them in the current folder. Returns the page's text, with any slow model replaced."""
    text = text_of(page)
    for name, content in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    if page == "docs/documents.md":
        Path("report.docx").write_bytes(word.with_paragraphs(word.r("The house.")))
    elif page == "docs/decoders.md":
        text = text.replace("tencent/Hy-MT2-1.8B", str(fixture("decoder")("qwen3")))
    elif page == "docs/languages.md":
        write_student("models/de-en", "de", "en")
        write_student("models/en-fr", "en", "fr")
    elif page == "docs/models.md":
        write_student("firefox/ende", "en", "de")
        argos.save_package(Path("translate-en_de"))
        for name, family in LARGE_MODELS.items():
            text = text.replace(name, str(fixture("family")(family)))
    elif page == "docs/length.md":  # t5-small takes half a minute over the fewest pairs allowed.
        text = text.replace("google-t5/t5-small --to fr", f"{fixture('tiny_t5')} --to fr")
        Path("text.en").write_text("The house\nis small.\n" * 250)
        Path("text.fr").write_text("The\nsmall house.\n" * 250)
    elif page == "docs/speech.md":
        text = text.replace("openai/whisper-base", speech.TINY)
        Path("talk.mp4").write_bytes(speech.media(speech.recorded_samples(), "mp4", "aac"))
        shutil.copytree(speech.RECORDING.parent, "recordings")
    elif page == "docs/server.md":
        text = text.replace("http://127.0.0.1:5000", fixture("served").url)
    elif page == "docs/training.md":
        write_runs()
    return text


def run_python(block, names):
    """A comment after a print is all that it prints."""
    lines, printed = enumerate(block.splitlines(), 1), {}
    wanted = {
        number: f"{found[1]}\n"
        for number, line in lines
        if (found := re.fullmatch(r" *print\(.*\)  # (.*)", line))
    }

    def record(*values):
        number = inspect.currentframe().f_back.f_lineno
        print(*values, file=printed.setdefault(number, io.StringIO()))

    names["print"] = record
    exec(block, names)
    assert {number: printed[number].getvalue() for number in wanted} == wanted


def expanded(line):
    """Its words, after the shell has expanded any braces and wildcards."""
    words = subprocess.check_output(["bash", "-O", "failglob", "-c", f"printf '%s\\0' {line}"])
    return words.decode().split("\0")[:-1]


def run_command(line, capfd):
    """`lenbeam ...` or `echo ... | lenbeam ...`, in this process. A comment is all its output."""
    line, _, wanted = line.partition("  # ")
    echo, _, line = line.rpartition(" | ")
    program, *arguments = expanded(line)
    assert program == "lenbeam", f"{line} cannot run here, and NOT_RUN does not say why"
    # The command reads and writes the descriptors themselves, which CliRunner does not replace.
    piped, pipe = os.pipe()
    subprocess.run(["bash", "-c", echo], stdout=pipe, check=True)
    kept = os.dup(0)
    os.dup2(piped, 0)
    os.close(piped)
    os.close(pipe)
    capfd.readouterr()
    try:
        result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    finally:
        os.dup2(kept, 0)
        os.close(kept)
    assert result.exit_code == 0, result.output
    output = result.stdout + capfd.readouterr().out
    if wanted:
        assert output == f"{wanted}\n"
    if "-o" in arguments:
        assert any(Path().glob(arguments[arguments.index("-o") + 1].replace("{to}", "*")))


def check_without_running(line):
    match shlex.split(line, comments=True):
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", text_of("Makefile"), re.MULTILINE), line
        case ["pip", "install", wanted]:
            extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
            form, *named = re.split(r"[\[,]", wanted.removesuffix("]"))
            assert form in [".", "WHEEL", "SOURCE.tar.gz", "git+URL"] and set(named) <= set(extras)
        case _:
            words = expanded(line)
            name, *arguments = words[words.index("lenbeam") + 1 :]
            command.commands[name].make_context(name, arguments)


@pytest.fixture(scope="module")
def cheaply():
    """One core, one epoch of fitting, and t5-small held open so that all share its tokenizer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "usable_cores", lambda: 1)
        patch.setattr("lenbeam.training.predictor.head_fitting.MAX_EPOCHS", 1)
        with Translator("google-t5/t5-small", target="de"):
            yield


@pytest.fixture
def catalogue(tmp_path, monkeypatch):
    """No example reaches Mozilla's."""
    with MockCatalogue() as mock:
        for source, target in ("en", "de"), ("de", "en"), ("en", "fr"):
            mock.add(source, target, STUDENT)
        monkeypatch.setenv("LENBEAM_CATALOGUE", mock.address)
        monkeypatch.setenv("LENBEAM_MODELS", str(tmp_path / "installed"))
        yield


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Server(tmp_path, "--model", "google-t5/t5-small", "--threads=1") as server:
        yield server


@pytest.mark.slow
@pytest.mark.usefixtures("cheaply", "catalogue")
@pytest.mark.filterwarnings("error:lenbeam does not support")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))])
def test_the_examples(page, request, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(with_stand_ins(page, request.getfixturevalue)):
        assert language in ("python", "sh", "text"), "no test would run this block"
        if language == "python":
            run_python(block, names)
        for line in commands_of(block) if language == "sh" else ():
            if any(re.search(pattern, line) for pattern in NOT_RUN):
                check_without_running(line)
            else:
                run_command(line, capfd)


def test_each_reason_not_to_run_is_still_needed():
    blocks = [block for page in PAGES for _, block in BLOCK.findall(text_of(page))]
    lines = "\n".join(line for block in blocks for line in commands_of(block))
    assert [pattern for pattern in NOT_RUN if not re.search(pattern, lines, re.MULTILINE)] == []


def test_the_make_commands_and_installs_within_sentences():
    for page in PAGES:
        for line in re.findall(r"`((?:make|pip install) [^`]+)`", prose_of(page)):
            check_without_running(line)


def anchors_of(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_link_resolves():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
            name, _, anchor = link.partition("#")
            path = (ROOT / page).parent / name if name else ROOT / page
            if not path.exists() or (anchor and anchor not in anchors_of(path)):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    manual = text_of("README.md").split("## The manual")[1]
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", manual, re.MULTILINE)
    assert sorted(listed) == PAGES[1:]


def test_the_manual_stays_short():
    manual = [text_of(page) for page in PAGES if page != "README.md"]
    assert len(manual) <= MAX_PAGES
    assert sum(len(text.split()) for text in manual) <= MAX_WORDS


def public_names():
    """Each flag, each name in `lenbeam` and `lenbeam.length`, and their members and keywords."""
    for line in (FIXTURES / "interface.txt").read_text().splitlines():
        if line.startswith("lenbeam "):
            yield from re.findall(r" (--?[\w-]+)", line)
        elif not line.startswith("lenbeam.compat"):  # CTranslate2's own manual has those.
            without_default = line.partition("=")[0].partition(" at ")[0]
            yield re.findall(r"\w+", without_default)[-1]


def test_every_public_name_is_in_the_manual():
    code = []
    for page in PAGES:
        code += [block for _, block in BLOCK.findall(text_of(page))]
        code += re.findall(r"`[^`]+`", prose_of(page))
    mentioned = set(re.findall(r"--?[\w-]+|\w+", " ".join(code)))
    names = {name for name in public_names() if not name.startswith("__")}
    assert sorted(names - mentioned) == []


def test_every_page_that_the_project_mentions_exists():
    files = [ROOT / name for name in ("CHANGELOG.md", "Dockerfile", "MANIFEST.in", "setup.py")]
    for folder in "lenbeam", "bench", "wheels":
        files += (ROOT / folder).rglob("*.py")
    files += ROOT.glob("examples/*.*")
    missing = []
    for file in files:
        for page in re.findall(r"docs/[a-z0-9-]+\.md", file.read_text()):
            if page not in PAGES:
                missing.append(f"{file.relative_to(ROOT)}: {page}")
    assert missing == []


def test_the_picture_has_the_layers_that_the_linter_holds():
    contract = tomllib.loads(text_of("pyproject.toml"))["tool"]["importlinter"]["contracts"][0]
    ((_, picture),) = BLOCK.findall(text_of("docs/architecture.md"))
    drawn = re.findall(r"^  (\w+(?: \| \w+)*)", picture.partition("C++")[0], re.MULTILINE)
    assert drawn == [re.sub(r"[()]", "", layer) for layer in contract["layers"]]


def test_no_folder_has_more_python_files_than_a_reader_takes_in():
    paths = [path for top in ("lenbeam", "tests", "bench") for path in (ROOT / top).rglob("*.py")]
    sizes = Counter(str(path.parent) for path in paths)
    assert {folder: size for folder, size in sizes.items() if size > MAX_FILES} == {}
