"""The C++ engine as a back end, and the packing of its weights."""
