"""This checkout beside another, such as the last release's. `make against-release` runs it.

Each has a process and a cache of its own, and is called only by its public names.
"""

import sys

import pytest

from bench.contenders import MODEL, Contender, race_contenders
from bench.support.metrics import bleu, percent, percent_same
from tests.support.paths import ROOT

PRESETS = ["exact", "fast"]
BOTH = "release", "this"
# By the preset, and whether it has text handling. Otherwise the goal is to be no slower.
SPEED_GOALS = {("exact", False): 1.1, ("fast", True): 1.2}


def package_file():
    return sys.modules["lenbeam"].__file__


@pytest.fixture(scope="module")
def start(given, tmp_path_factory):
    """Starts both contenders with those settings, and returns them by their names."""
    folder = tmp_path_factory.mktemp("release")
    # Only the package, since that checkout's own bench/ would hide this one.
    parts = {path.name: path for path in (given("--release").resolve() / "lenbeam").iterdir()}
    parts["benchmark"] = ROOT / "lenbeam/benchmark"  # It runs the contender, so it must be ours.
    (folder / "lenbeam").mkdir()
    for name, path in parts.items():
        (folder / "lenbeam" / name).symlink_to(path)

    def start_one(name, settings):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LENBEAM_CACHE", str(folder / f"cache of {name}"))
            if name == "release":
                patch.syspath_prepend(folder)
            contender = Contender("lenbeam", MODEL, **settings)
        is_the_release = contender.call(package_file).startswith(str(folder))
        assert is_the_release == (name == "release")
        return contender

    return lambda **settings: {name: start_one(name, settings) for name in BOTH}


def results_of_both(start, lines, **settings):
    results = []
    for contender in start(detailed=True, **settings).values():
        with contender:
            results.append(contender.translate(lines))
    return results


def column(results, name):
    return [each[name] for each in results]


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_search_changes_no_bit(start, workload, preset, precision):
    released, ours = results_of_both(start, workload[0], preset=preset, precision=precision)
    for name in "text", "tokens", "score", "predicted length":
        assert column(ours, name) == column(released, name), name
    print(f"\n{preset}, {precision}: the same text, tokens and scores on all {len(ours)} lines")


@pytest.mark.parametrize("preset", PRESETS)
def test_text_handling_is_no_worse(figures, start, whole_test_set, preset):
    sources, references = whole_test_set
    both = results_of_both(start, sources, preset=preset, precision="int8", split=True)
    texts = [column(results, "text") for results in both]
    scores = [bleu(each, references) for each in texts]
    flagged = [percent(column(results, "is flagged")) for results in both]
    print(f"\n{preset}: the same text on {percent_same(*texts):.1f}% of {len(sources)} lines")
    for name, score, share in zip(BOTH, scores, flagged, strict=True):
        print(f"{name}: BLEU {score:.2f}, and {share:.2f}% flagged")
    figures.at_least("BLEU gained", scores[1] - scores[0], -0.05, goal=0)
    figures.at_most("More lines flagged, in points", flagged[1] - flagged[0], 0.2, goal=0)


@pytest.mark.parametrize("split", [False, True], ids=["bare", "with text handling"])
@pytest.mark.parametrize("preset", PRESETS)
def test_speed(figures, start, workload, rounds, preset, split):
    contenders = start(preset=preset, precision="int8", split=split)
    times = race_contenders(contenders, workload[0], rounds)
    speed = times.speed_of("this", against="release")
    figures.at_least(
        "Speed against the release", speed, 0.9, goal=SPEED_GOALS.get((preset, split), 1)
    )
