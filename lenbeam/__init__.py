"""A fast beam-search decoder for translation models. docs/python.md lists the public names."""

from lenbeam import length
from lenbeam.compat.transformers import accelerate
from lenbeam.errors import AudioError, LenbeamError, ModelError, OptionError, SentenceError
from lenbeam.jobs.public import FileReport, file_extensions, translate_file
from lenbeam.languages import match_language, standard_codes
from lenbeam.options import Sampling, Tags
from lenbeam.results import (
    Attention,
    Flag,
    Score,
    SpeechSegment,
    SpokenWord,
    Transcript,
    Translation,
)
from lenbeam.text.glossary_file import parse_glossary
from lenbeam.transcriber import Transcriber, format_transcript
from lenbeam.translate.language_id.detection import detect_language, detect_source
from lenbeam.translator import Translator

__version__ = "0.3.0"

__all__ = [
    "Attention",
    "AudioError",
    "FileReport",
    "Flag",
    "LenbeamError",
    "ModelError",
    "OptionError",
    "Sampling",
    "Score",
    "SentenceError",
    "SpeechSegment",
    "SpokenWord",
    "Tags",
    "Transcriber",
    "Transcript",
    "Translation",
    "Translator",
    "accelerate",
    "detect_language",
    "detect_source",
    "file_extensions",
    "format_transcript",
    "length",
    "match_language",
    "parse_glossary",
    "standard_codes",
    "translate_file",
]
