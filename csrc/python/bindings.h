// What the files that make lenbeam._native share. Its types are in lenbeam/_native.pyi.
#pragma once

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "engine/encoding.h"
#include "search/request.h"

namespace lenbeam {

namespace py = pybind11;
using namespace py::literals;

using Array = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Words = py::array_t<int32_t, py::array::c_style>;
using Bytes = py::array_t<uint8_t, py::array::c_style>;
using MaybeArray = std::optional<Array>;

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

inline void read_fields(py::handle from, Source& to);

// Fills a struct that has LENBEAM_FIELDS, from the attributes of the same names.
template <class Value>
void read_fields(py::handle from, Value& to) {
  if (from.is_none()) return;
  if constexpr (std::is_same_v<Value, std::vector<float>> ||
                std::is_same_v<Value, std::vector<uint8_t>>) {
    const auto array = from.cast<py::array_t<typename Value::value_type, py::array::c_style>>();
    to.assign(array.data(), array.data() + array.size());
  } else if constexpr (std::is_aggregate_v<Value>) {
    to.fields([&](const char* names, auto&... fields) {
      static const py::handle each = py::str(names).attr("split")(", ").release();
      int index = 0;
      (read_fields(from.attr(py::handle(PyList_GetItem(each.ptr(), index++))), fields), ...);
    });
  } else {
    to = from.cast<Value>();
  }
}

// In Python it is a list of tokens, a Prompt, which is such a list too, or an Audio.
inline void read_fields(py::handle from, Source& to) {
  if (PyList_Check(from.ptr()))
    read_fields(from, to.tokens);
  else
    read_fields(from, to.audio);
  const bool is_text = PyList_CheckExact(from.ptr());
  to.expected_length = is_text ? to.tokens.size() : from.attr("expected_length").cast<int>();
  if (!is_text && PyList_Check(from.ptr())) to.shared = from.attr("shared").cast<int>();
}

Matrix pack(const Kernels& kernels, const Array& weights, const MaybeArray& bias,
            const MaybeArray& balance, Precision precision, bool by_rows = false);

void bind_kernels(py::module_& module);
void bind_model(py::module_& module);
void bind_slots(py::module_& module);

}  // namespace lenbeam
