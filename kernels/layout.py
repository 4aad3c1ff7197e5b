"""A search's state on a device is the struct Beam of csrc/search/beam.h, as 32-bit words."""

from lenbeam import _native

BEAM = _native.beam_type()
BEAM_WORDS = BEAM.itemsize // 4
WORD_OF = {name: field[1] // 4 for name, field in (BEAM.fields or {}).items()}
