"""The catalogue, on a mock at a loopback port. No test asks Mozilla's."""

import gzip
import json
import os
import pickle
import pty
import shutil
import signal
import subprocess
import sys
import termios
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from lenbeam import LenbeamError, ModelError, OptionError, Translator
from lenbeam.cli.commands.models import models
from lenbeam.models.catalogue import download, index, install
from lenbeam.translator import plan_for
from tests.support.mock_catalogue import INDEX, STUDENT, MockCatalogue
from tests.support.networks import toy

LINES = toy.pairs(5, seed=3)[0]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv(install.FOLDER_VARIABLE, str(tmp_path / "installed"))
    return tmp_path / "installed"


@pytest.fixture(autouse=True)
def mock(home, monkeypatch):
    with MockCatalogue() as mock:
        monkeypatch.setenv(install.ADDRESS_VARIABLE, mock.address)
        for pair in ("de", "en"), ("en", "fr"):
            mock.add(*pair, STUDENT)
        yield mock


@pytest.fixture
def files(mock):
    return mock.index["models"]["de-en"][0]["files"]


def stored(home):
    return sorted(path.name for path in home.glob("*") if path.name != install.PAIRS_FILE)


def downloads(mock):
    return [path for path in mock.asked if "/model." in path]


def texts(translator, lines=LINES, **options):
    return [each.text for each in translator.translate(lines, **options)]


@pytest.mark.slow
def test_the_first_use_installs_and_later_ones_need_no_network(mock, home, monkeypatch, capsys):
    monkeypatch.setattr(install, "MOZILLA", mock.address)
    translator = Translator()
    assert mock.asked == []
    english = texts(Translator(STUDENT))
    assert texts(translator, source="de", target="en") == english
    notice = capsys.readouterr().err
    for fact in "de-en", mock.address, str(home), "Firefox", "Mozilla Public License 2.0":
        assert fact in notice
    assert stored(home) == ["de-en"]
    facts = json.loads((home / "de-en/metadata.json").read_text())
    assert [facts[k] for k in ("sourceLanguage", "targetLanguage", "format_version")] == [
        "de",
        "en",
        1,
    ]
    assert not list(home.glob("*/*.gz"))

    wanted = texts(Translator(STUDENT), english)
    assert texts(translator, source="de", target="fr") == wanted
    assert mock.asked.count(INDEX) == 1
    mock.asked.clear()
    capsys.readouterr()
    monkeypatch.setenv("LENBEAM_CACHE", str(home.with_name("another cache")))
    for later in (
        Translator(source="de-AT", target="fr"),
        Translator(home, source="de", target="fr"),
    ):
        assert texts(later) == wanted
        assert later.pairs == [("de", "en"), ("en", "fr"), ("de", "fr")]
    assert (mock.asked, capsys.readouterr().err) == ([], "")


def test_models_are_installed_among_the_users_data(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv(install.FOLDER_VARIABLE)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    Translator(source="de", target="en")
    assert stored(tmp_path / "lenbeam/models") == ["de-en"]
    assert "That catalogue states no licence" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("statuses", "chosen"),
    [
        ([None, "Nightly", "Release Android"], 2),
        (["Release Android", "Release Desktop", "Release"], 1),
        (["Release", "Release Android"], 0),
        ([None, "Nightly"], None),
    ],
)
def test_only_a_released_model_is_taken(mock, statuses, chosen):
    entries = [mock.add("it", "en", STUDENT, f"kind{n}", each) for n, each in enumerate(statuses)]
    if chosen is None:
        with pytest.raises(OptionError, match="model for it-en is not released: Nightly"):
            Translator(source="it", target="en")
    else:
        Translator(source="it", target="en")
        assert downloads(mock) == [entries[chosen]["files"]["model"]["path"]]


@pytest.mark.parametrize(
    ("metrics", "chosen"),
    [
        ([{"a": {"comet22": 0.86, "chrf": 40}}, {"a": {"comet22": 0.87, "chrf": 39}}], 1),
        ([{"a": {"comet22": 0.86, "chrf": 38}}, {"a": {"comet22": None, "chrf": 39}}], 1),
        ([{"a": {"chrf": 38}}, {"b": {"chrf": 39}}], 0),
        (["odd", {"a": {"chrf": 39}}], 0),
    ],
)
def test_the_model_with_the_best_score_is_taken(mock, metrics, chosen):
    for status, scores in zip(["Release Desktop", "Release Android"], metrics, strict=True):
        mock.add("it", "en", STUDENT, status, status)["metrics"] = scores
    mock.add("it", "en", STUDENT, "best", "Nightly")["metrics"] = {"a": {"comet22": 1, "chrf": 99}}
    release = install.Catalogue().index().releases["it", "en"]
    assert release.architecture == mock.index["models"]["it-en"][chosen]["architecture"]


def test_an_unreleased_model_is_installed_only_on_request(mock, home):
    mock.add("ta", "en", STUDENT, status=None)
    with pytest.raises(OptionError, match="run `lenbeam models install --unreleased ta-en`"):
        Translator(source="ta", target="en")
    assert "ta-en" not in CliRunner().invoke(models, ["list"]).stdout
    assert "MB  unreleased" in CliRunner().invoke(models, ["list", "--unreleased"]).stdout
    assert ("ta", "en") not in Translator().pairs
    assert CliRunner().invoke(models, ["install", "--unreleased", "ta-en"]).exit_code == 0
    assert stored(home) == ["ta-en"]
    assert texts(Translator(source="ta", target="en"))


def test_text_from_the_index_reaches_the_terminal_as_text(mock):
    hostile = "\x1b]0;title\x07\x9b2J\r"
    mock.add("it", "en", STUDENT)["architecture"] = hostile
    mock.add("ta", "en", STUDENT, status=hostile)

    def shown(*arguments):
        done = CliRunner().invoke(models, arguments, color=True)
        return done.output + str(done.exception)

    messages = [shown("list"), shown("install", "ta-en")]
    shown("install", "it-en")
    messages.append(shown("list", "--installed"))
    mock.index["baseUrl"] += f"/{hostile}"
    messages.append(shown("list"))
    for message in messages:
        assert "title" in message
        assert message.replace("\n", "").isprintable()


def test_an_odd_entry_spoils_no_other(mock, files):
    files["extra"] = [{"path": "x"}]
    mock.add("it", "en", STUDENT)["targetLanguage"] = None
    better = mock.add("de", "en", STUDENT, "base", "Release Desktop")
    better["files"]["model"]["uncompressedHash"] = None
    mock.index["models"] |= {"a": None, "b": [None, {"files": 3}]}
    assert Translator(source="de", target="en").pairs == [("de", "en"), ("en", "fr"), ("de", "fr")]
    assert downloads(mock) == [files["model"]["path"]]


def test_a_long_list_of_languages_points_to_the_whole(mock):
    for letter in "abcdefghijkl":
        mock.add(f"x{letter}", "en", STUDENT)
    with pytest.raises(OptionError, match="and 2 more; `lenbeam models list` shows all"):
        Translator(source="ko", target="en")


def test_a_bad_option_is_refused_before_any_download(mock, lenbeam):
    done = lenbeam("translate", "--from=de", "--to=en", "--beam=0", stdin=b"ka")
    assert (done.returncode, "beam" in done.stderr, mock.asked) == (2, True, [])


def test_hbs_is_split_as_the_callers_language(mock):
    mock.add("hbs", "en", STUDENT)
    translator = Translator(target="fr")
    for source, language in ("hr", "hr"), ("hr-HR", "hr"), ("bs-Latn", "bs"), ("sr", "sr"):
        assert (
            plan_for(translator, source=source).route().first.pipeline.source_language == language
        )


@pytest.mark.parametrize("name", ["metadata.json", "model.*", "vocab.*", "lex.*"])
def test_a_damaged_install_says_how_to_mend_it(home, name):
    Translator(source="de", target="en")
    (path,) = home.glob(f"de-en/{name}")
    path.write_text("cut") if name == "lex.*" else path.unlink()
    with pytest.raises(ModelError, match="`lenbeam models remove de-en` and `lenbeam models inst"):
        Translator(source="de", target="en")
    assert "de-en" in CliRunner().invoke(models, ["list", "--installed"]).stdout
    assert CliRunner().invoke(models, ["remove", "de-en"]).exit_code == 0
    assert texts(Translator(source="de", target="en"))


def test_an_installed_script_is_not_taken_for_another(mock, home):
    for source in "zh", "zh_hant", "hbs":
        mock.add(source, "en", STUDENT)
    for source, new in ("zh-Hant", "zh_hant-en"), ("zh", "zh-en"), ("hr", "hbs-en"):
        before = stored(home)
        assert texts(Translator(source=source, target="en"))
        assert stored(home) == sorted([*before, new])


def test_chinese_goes_by_its_script(mock, home):
    simplified, traditional = "这个软件很好。", "這個軟體很好。"
    for pair in ("zh", "en"), ("en", "zh_hant"):
        mock.add(*pair, STUDENT)
    assert texts(Translator(source="zh", target="en"), [traditional])
    mock.add("zh_hant", "en", STUDENT)
    install.Catalogue().index()
    translator = Translator(source="zh", target="en")
    for source in "zh", "zh-CN":
        texts(translator, [simplified, "你好", traditional * (source != "zh")], source=source)
    assert stored(home) == ["zh-en"]
    found = translator.translate([simplified, traditional])
    assert [each.source_language for each in found] == ["zh", "zh-Hant"]
    assert stored(home) == ["zh-en", "zh_hant-en"]
    assert texts(translator, [traditional], target="zh-TW") == [traditional]


def test_two_vocabularies_and_no_shortlist(files, home):
    files["srcVocab"] = files["trgVocab"] = files.pop("vocab")
    files.pop("lexicalShortlist")
    assert texts(Translator(source="de", target="en")) == texts(Translator(STUDENT))
    assert len(list(home.glob("de-en/*.spm"))) == 2


def test_a_catalogue_on_a_disk_which_a_pickle_remembers(mock, home, tmp_path, monkeypatch):
    listing = json.dumps(mock.index | {"baseUrl": ".."}).encode()
    for name, content in (mock.files | {INDEX: listing}).items():
        (path := tmp_path / "my mirror" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(install.ADDRESS_VARIABLE, f"my mirror/{INDEX}")
    pickled = pickle.dumps(Translator(source="de"))
    monkeypatch.setenv(install.ADDRESS_VARIABLE, mock.address)
    monkeypatch.chdir("/")
    assert texts(pickle.loads(pickled), target="fr")
    assert (mock.asked, stored(home)) == ([], ["de-en", "en-fr"])


def change(kind, **values):
    return lambda mock, files: files[kind].update(values)


def serve(kind, edit):
    def apply(mock, files):
        mock.files[files[kind]["path"]] = edit(mock.files[files[kind]["path"]])

    return apply


def send(kind, edit):
    """Less than the server announced."""

    def apply(mock, files):
        wanted = files[kind]["path"] if kind else INDEX
        mock.before_sending = lambda path, content: edit(content) if path == wanted else content

    return apply


FAULTS = {
    "hash": (change("model", uncompressedHash="0" * 64), "bin.gz does not have the SHA-256 hash"),
    "no hash": (change("model", uncompressedHash=None), "gives no size and hash"),
    "smaller": (change("model", uncompressedSize=10**8), "the catalogue says 100,000,000"),
    "larger": (change("model", uncompressedSize=99), "grows past its limit of 99 bytes"),
    "huge": (change("model", uncompressedSize=10**12), "limit of 1,000,000,000 bytes"),
    "bomb": (serve("vocab", lambda _: gzip.compress(bytes(2 * 10**6))), "spm.gz grows past"),
    "cut": (send("model", lambda each: each[: len(each) // 2]), "bin.gz .* was cut short"),
    "cut late": (send("lexicalShortlist", lambda each: each[:-1]), "s2t.bin.gz .* was cut short"),
    "empty": (send("vocab", lambda each: b""), "spm.gz .* was cut short"),
    "cut index": (send(None, lambda each: each[:99]), "models.json .* was cut short"),
    "checksum": (serve("vocab", lambda each: each[:-8] + bytes(4) + each[-4:]), "is damaged"),
    "no gzip": (serve("vocab", gzip.decompress), "spm.gz is damaged, or is no gzip file"),
    "no vocabulary": (serve("vocab", lambda _: gzip.compress(b"text")), "cannot be used: de-en/"),
    "no shortlist": (serve("lexicalShortlist", lambda _: gzip.compress(b"text")), "not a binary"),
    "missing": (change("vocab", path="gone.gz"), "gone.gz cannot be read: HTTP Error 404"),
    "unnamed": (lambda mock, files: files.pop("vocab"), "names no vocab file for de-en"),
    "up": (change("vocab", path="models/../../vocab.gz"), "does not stay within its folder"),
    "absolute": (change("vocab", path="/vocab.gz"), "does not stay within its folder"),
    "local": (lambda mock, _: mock.index.update(baseUrl="file:///x"), "may not keep its files"),
    "no index": (lambda mock, _: mock.index.pop("models"), "models.json is not a catalogue"),
    "huge index": (lambda mock, _: mock.index.update(x=" " * 10**6), "models.json grows past"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_leaves_nothing(mock, files, home, monkeypatch, fault):
    monkeypatch.setattr(index, "MAX_OTHER_BYTES", 10**6)
    monkeypatch.setattr(index, "MAX_INDEX_BYTES", 10**6)
    damage, message = FAULTS[fault]
    damage(mock, files)
    with pytest.raises(ModelError, match=message):
        Translator(source="de", target="en")
    assert stored(home) == []


def test_a_language_code_is_no_path(mock, home):
    mock.add("../up", "en", STUDENT)
    with pytest.raises(OptionError, match="it reads de, en"):
        Translator(source="../up", target="en")
    assert list(home.parent.iterdir()) == [home]


def test_a_silent_server_is_given_up_and_can_be_tried_again(mock, home, monkeypatch):
    translator, released = Translator(), threading.Event()
    assert translator.pairs
    mock.before_sending = lambda path, content: released.wait(60) and content
    with monkeypatch.context() as patch, pytest.raises(ModelError, match="timed out"):
        patch.setattr(download, "PATIENCE_SECONDS", 0.05)
        translator.translate(LINES, source="de", target="en")
    assert stored(home) == []
    released.set()
    assert texts(translator, source="de", target="en")


def test_a_trickle_is_given_up(mock, home, monkeypatch):
    translator = Translator()
    assert translator.pairs
    mock.pause = 0.001
    monkeypatch.setattr(download, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(ModelError, match=r"bin\.gz cannot be read: .*timed out"):
        translator.translate(LINES, source="de", target="en")
    assert stored(home) == []


@pytest.mark.parametrize(
    ("answers", "waits", "message"),
    [
        ([(429, {"Retry-After": "7"}), (503, {}), (302, {"Location": f"/{INDEX}"})], [7, 2], None),
        ([(503, {})] * 5, [1, 2, 4, 8], "HTTP Error 503: Service Unavailable$"),
        ([(429, {"Retry-After": "3600"})], [], "HTTP Error 429"),
        ([(403, {})], [], "HTTP Error 403: Forbidden$"),
        ([(302, {"Location": f"/{INDEX}"})] * 20, [], "too many redirects"),
    ],
)
def test_a_busy_server_is_tried_again(mock, monkeypatch, answers, waits, message):
    slept = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: 0))
    mock.answers += answers
    with pytest.raises(ModelError, match=message) if message else nullcontext():
        assert ("de", "en") in install.Catalogue().pairs()
    assert (slept, mock.answers) == (waits, [])


def test_with_no_network(mock, lenbeam):
    Translator(source="de", target="en")
    mock.__exit__()
    assert lenbeam("translate", "--from=de", "--to=en", stdin=b"ka").returncode == 0
    assert lenbeam("models", "list", "--installed").stdout.startswith(b"de-en ")
    done = lenbeam("translate", "--from=de", "--to=fr", stdin=b"ka")
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr == (
        f"lenbeam: de to fr is not installed, and the catalogue {mock.address} cannot be read: "
        "Connection refused\n"
    )


def test_a_folder_that_cannot_be_written(home):
    home.write_text("a file")
    with pytest.raises(LenbeamError, match="installed"):
        Translator(source="de", target="en")


def test_a_later_format_is_refused(home):
    Translator(source="de", target="en")
    path = home / "de-en/metadata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(ModelError, match="has format version 2"):
        Translator(source="de", target="en")


@pytest.mark.slow
def test_the_models_command(home, lenbeam):
    def listed():
        return [line.split() for line in lenbeam("models", "list").stdout.decode().splitlines()]

    assert listed() == [["de-en", "tiny", "0.1", "MB"], ["en-fr", "tiny", "0.1", "MB"]]
    for arguments, message in [
        (["install", "de-fr", "de-ja"], "to 'ja': it writes en, fr"),
        (["install", "german"], "written like en-de, not 'german'"),
        (["remove", "../installed"], "written like en-de"),
        (["remove", "de-en"], "de-en is not installed"),
    ]:
        done = lenbeam("models", *arguments)
        assert (done.returncode, message in done.stderr, stored(home)) == (2, True, [])
    assert lenbeam("models", "install", "de-fr").returncode == 0
    assert "already installed" in lenbeam("models", "install", "de-en").stderr
    assert lenbeam("models", "remove", "en-fr").returncode == 0
    assert [line[-1] for line in listed()] == ["installed", "MB"]
    assert stored(home) == ["de-en"]
    assert "or both --from and --to" in lenbeam("translate", "--to=en").stderr


def test_a_model_that_was_removed_is_installed_again(mock, home):
    mock.add("it", "en", STUDENT)
    translator = Translator(source="de", target="en", max_models=2)
    wanted = texts(translator)
    shutil.rmtree(home / "de-en")
    assert texts(translator) == wanted
    texts(translator, source="it", target="fr")
    assert texts(translator) == wanted
    assert "de-en" in stored(home)


def hold_the_weights(mock):
    """Gives an event for when they are asked for, and one that lets them be sent."""
    asked, released = threading.Event(), threading.Event()

    def wait(path, content):
        if "/model." in path:
            asked.set()
            released.wait(60)
        return content

    mock.before_sending = wait
    return asked, released


def installing(**streams):
    command = [sys.executable, "-m", "lenbeam", "models", "install", "de-en"]
    return subprocess.Popen(command, **streams)


@pytest.mark.slow
def test_two_processes_install_one_model_and_a_terminal_shows_a_bar(mock, home, monkeypatch):
    asked, released = hold_the_weights(mock)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    claim = install.claim
    with installing(stderr=terminal) as first:
        os.close(terminal)
        assert asked.wait(60)
        # This process has seen that the model is missing, before the first one can finish.
        monkeypatch.setattr(install, "claim", lambda *a, **k: released.set() or claim(*a, **k))
        assert texts(Translator(source="de", target="en"))
    assert (first.returncode, len(downloads(mock)), stored(home)) == (0, 1, ["de-en"])
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", 0) as file:
        while block := file.read(4096):
            shown += block
    assert b".bin.gz:   0%|" in shown


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_install_leaves_no_model(mock, home, number):
    asked, released = hold_the_weights(mock)
    with installing(stderr=subprocess.DEVNULL) as process:
        assert asked.wait(60)
        process.send_signal(number)
    released.set()
    assert stored(home) == ([] if number == signal.SIGTERM else [".de-en.lock", ".de-en.partial"])
    assert texts(Translator(source="de", target="en"))
    assert stored(home) == ["de-en"]


def test_a_download_holds_up_no_other_pair(mock):
    translator = Translator(source="de", target="en")
    asked, released = hold_the_weights(mock)
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(texts, translator, target="fr") for _ in range(3)]
        assert asked.wait(60)
        assert texts(translator)
        assert not any(each.done() for each in waiting)
        released.set()
    assert len({tuple(each.result()) for each in waiting}) == 1
    assert len(downloads(mock)) == 2


def test_a_model_that_format_version_1_installed_opens(mock, home):
    shutil.copytree(STUDENT, home / "de-en")
    shutil.copy(STUDENT.with_name("installed-1.json"), home / "de-en/metadata.json")
    assert texts(Translator(source="de", target="en")) == texts(Translator(STUDENT))
    assert mock.asked == []
