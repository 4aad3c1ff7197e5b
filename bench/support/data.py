"""The WMT news test sets, from a folder or by sacrebleu's download."""

from pathlib import Path

from lenbeam._util.files import read_file
from tests.support.paths import ROOT

TOY_MODEL = ROOT / "tests/fixtures/stored/2/run"  # It has learnt tests/support/networks/toy.py.


def news(folder: Path | None, year: int, every: int = 1) -> tuple[list[str], list[str]]:
    """English lines and their German references. A folder holds newstest2014.en and so on."""
    if folder is None:
        import sacrebleu

        name = "wmt14/full" if year == 2014 else f"wmt{year % 100:02}"
        paths = [
            Path(sacrebleu.get_source_file(name, "en-de")),
            Path(sacrebleu.get_reference_files(name, "en-de")[0]),
        ]
    else:
        paths = [folder / f"newstest{year}.{language}" for language in ("en", "de")]
    return read_file(paths[0])[::every], read_file(paths[1])[::every]
