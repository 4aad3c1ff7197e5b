"""A fast beam-search decoder for translation models. docs/python.md lists the public names."""

from lenbeam import length
from lenbeam.compat.transformers import accelerate
from lenbeam.errors import LenbeamError, ModelError, OptionError, SentenceError
from lenbeam.jobs.public import file_extensions, translate_file
from lenbeam.languages import match_language, standard_codes
from lenbeam.options import Sampling, Tags
from lenbeam.results import Attention, Flag, Score, Translation
from lenbeam.translate.detection import detect_language, detect_source
from lenbeam.translator import Translator

__version__ = "0.3.0"

__all__ = [
    "Attention",
    "Flag",
    "LenbeamError",
    "ModelError",
    "OptionError",
    "Sampling",
    "Score",
    "SentenceError",
    "Tags",
    "Translation",
    "Translator",
    "accelerate",
    "detect_language",
    "detect_source",
    "file_extensions",
    "length",
    "match_language",
    "standard_codes",
    "translate_file",
]
