import pytest
from ctranslate2.converters import TransformersConverter

from bench.support.speech import labelled_clips


@pytest.fixture(scope="session")
def speech_folder(given):
    return given("--speech")


@pytest.fixture(scope="session")
def clips(request, speech_folder):
    """Gives the clips of `english` or `fleurs`."""
    step = 10 if request.config.getoption("--quick") else request.config.getoption("--every-clip")
    return lambda name: labelled_clips(speech_folder / name)[::step]


@pytest.fixture(scope="session")
def converted_whisper(request):
    """Gives the folder for CTranslate2 of a size such as `base`. It is kept between runs."""

    def get(size):
        folder = request.config.rootpath / "build" / "whisper" / size
        if not (folder / "preprocessor_config.json").exists():  # Which is written last.
            files = ["tokenizer.json", "preprocessor_config.json"]
            converter = TransformersConverter(f"openai/whisper-{size}", copy_files=files)
            converter.convert(str(folder), force=True)
        return str(folder)

    return get
