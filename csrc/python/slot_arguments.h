// Reads a SlotStep from Python's `SearchState.arguments`. Passing addresses, and not tensors, lets
// one build serve every version of PyTorch.
#pragma once

#include <pybind11/pybind11.h>

#include "search/slots.h"

namespace lenbeam {

inline SlotStep to_slot_step(const pybind11::dict& arguments) {
  const auto number = [&](const char* name) { return arguments[name].cast<int>(); };
  const auto address = [&](const char* name) {
    return reinterpret_cast<void*>(arguments[name].cast<uintptr_t>());
  };
  return {address("logits"),
          number("stride"),
          number("vocabulary"),
          static_cast<int64_t*>(address("slots")),
          number("sentences"),
          static_cast<Beam*>(address("beams")),
          static_cast<Link*>(address("links")),
          static_cast<float*>(address("tables")),
          static_cast<uint8_t*>(address("banned")),
          number("beam"),
          number("capacity"),
          number("eos")};
}

}  // namespace lenbeam
