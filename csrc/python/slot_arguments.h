// Reads a SlotStep from Python's `SearchState.arguments`. Passing addresses, and not tensors, lets
// one build serve every version of PyTorch.
#pragma once

#include <pybind11/pybind11.h>

#include "search/slots.h"

namespace lenbeam {

inline SlotStep to_slot_step(const pybind11::dict& arguments) {
  SlotStep step;
  const auto read = [&](const char* name, auto& field) {
    using Field = std::remove_reference_t<decltype(field)>;
    if constexpr (std::is_pointer_v<Field>)
      field = reinterpret_cast<Field>(arguments[name].cast<uintptr_t>());
    else
      field = arguments[name].cast<Field>();
  };
#define READ(name) read(#name, step.name)
  READ(logits), READ(shifts), READ(slots), READ(beams), READ(rules), READ(links), READ(ancestors);
  READ(tables), READ(prefixes), READ(phrases), READ(marks), READ(widths), READ(stride);
  READ(sentences), READ(beam), READ(capacity), READ(phrase_room), READ(vocabulary);
  READ(padded_vocabulary), READ(eos);
#undef READ
  return step;
}

}  // namespace lenbeam
