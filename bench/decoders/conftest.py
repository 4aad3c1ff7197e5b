import pytest

from bench.decoders import llama_cpp
from bench.support import data


@pytest.fixture(scope="session")
def rival():
    if not llama_cpp.PROGRAM.exists():
        pytest.skip("llama.cpp is not built: make decoders does that")


@pytest.fixture(scope="session")
def german_news(request):
    """Some sources, and their references in English, which is all that SmolLM2 writes well."""
    english, german = data.news(request.config.getoption("--data"), 2014, every=23)
    return german, english
