"""Marian and fxtranslate, which `make marian-tools` installs. `make test` needs neither."""

import subprocess

from tests.support.paths import ROOT

TOOLS = ROOT / "build/marian/bin"
STUDENT = (
    "--transformer-decoder-autoreg rnn --dec-cell ssru --transformer-ffn-activation relu "
    "--tied-embeddings-all"
)
_FXTRANSLATE = """
import sys, time, fxtranslate
files = (open(path, "rb").read() for path in sys.argv[1:])
translator = fxtranslate.Translator(*files)
lines, start = sys.stdin.read().split("\\n")[:-1], time.perf_counter()
print(*map(translator.translate, lines), time.perf_counter() - start, sep="\\n")
"""


def _run(command, lines=()):
    given = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[:2]} failed: {done.stderr[-3000:]}")
    return done.stdout.split("\n")[:-1]


def marian(command, *arguments, lines=()):
    """A string is split at its spaces, unless it is in a list."""
    words = [TOOLS / "pymarian", command]
    for each in arguments:
        words += (
            each.split() if isinstance(each, str) else each if isinstance(each, list) else [each]
        )
    return _run(words, lines)


def train(folder, texts, vocabularies, size, *options):
    """Leaves only model.npz and the vocabularies."""
    folder.mkdir(parents=True, exist_ok=True)
    marian(
        "train",
        *("--type transformer --cpu-threads 1 --seed 1 --workspace 200 --overwrite -t", *texts),
        *("-m", folder / "model.npz", "-v", *(folder / name for name in vocabularies)),
        *("--dim-vocabs", size, size, *options),
    )
    for path in folder.glob("model.npz.*"):
        path.unlink()


def decode(model, vocabularies, lines, beam, *options):
    """The best text and its log-probability, for each line alone."""
    settings = (
        "--cpu-threads 1 --mini-batch 1 --maxi-batch 1 --max-length-factor 9 --n-best --quiet -b",
        beam,
    )
    best = {}
    for line in marian(
        "decode", "-m", model, "-v", *vocabularies, *settings, *options, lines=lines
    ):
        number, text, features, _ = line.split(" ||| ")
        best.setdefault(int(number), (text, float(features.split()[-1])))
    return [best[number] for number in range(len(lines))]


def convert_shortlist(pairs, vocabularies, path, first):
    """From the (target piece, source piece, probability) of a word aligner."""
    text = path.with_suffix(".txt")
    text.write_text("".join(f"{target} {source} {share}\n" for target, source, share in pairs))
    marian(
        "convert",
        "--shortlist",
        text,
        first,
        50,
        "0 --dump-shortlist",
        path,
        "--vocabs",
        *vocabularies,
    )
    text.unlink()


def fxtranslate(model, vocabularies, lines, shortlist=None):
    """The translations, and the seconds that they took."""
    files = model, *vocabularies, *filter(None, [shortlist])
    *found, seconds = _run([TOOLS / "python", "-c", _FXTRANSLATE, *files], lines)
    return found, float(seconds)
