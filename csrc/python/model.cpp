// A model's shape, and the packing of its weights.
#include "engine/model.h"

#include "python/bindings.h"

namespace lenbeam {
namespace {

const float* data_of(const MaybeArray& array, py::ssize_t size) {
  require(!array || array->size() == size, "a vector does not match its matrix");
  return array ? array->data() : nullptr;
}

// Calls take(values, first row, count) on each of the arrays that together hold those rows.
template <class Take>
void for_each_run(const py::iterable& runs, int rows, int columns, const Take& take) {
  int first = 0;
  for (const py::handle each : runs) {
    const auto run = each.cast<Array>();
    require(run.ndim() == 2 && run.shape(1) == columns && run.shape(0) <= rows - first,
            "a run of rows does not match its matrix");
    take(run.data(), first, run.shape(0));
    first += run.shape(0);
  }
  require(first == rows && rows > 0 && columns > 0, "a matrix lacks rows");
}

// The memory of a matrix or a table, which then lives as long as the array.
template <class Packed>
Bytes to_bytes(Packed packed, const void* data) {
  const size_t size = packed.bytes;
  const py::capsule owner(new Packed(std::move(packed)),
                          [](void* held) { delete static_cast<Packed*>(held); });
  return Bytes(size, static_cast<const uint8_t*>(data), owner);
}

template <class Packed>
void add_view(std::map<std::string, Packed>& all, const std::string& name, Packed view,
              const Bytes& data) {
  require(size_t(data.size()) == view.bytes && uintptr_t(data.data()) % kCacheLine == 0,
          "packed weights have the wrong size or alignment");
  all.emplace(name, std::move(view));
}

}  // namespace

Matrix pack(const Kernels& kernels, const Array& weights, const MaybeArray& bias,
            const MaybeArray& balance, Precision precision, bool by_rows) {
  require(weights.ndim() == 2 && weights.size() > 0, "weights must be a matrix");
  return Matrix(weights.data(), weights.shape(0), weights.shape(1), data_of(bias, weights.shape(0)),
                data_of(balance, weights.shape(1)), precision, kernels.layout(precision, by_rows));
}

void bind_model(py::module_& module) {
  module.def("pack_matrix", [](const Kernels& kernels, const py::iterable& runs, int outputs,
                               int inputs, const MaybeArray& bias, const MaybeArray& balance,
                               Precision precision, bool by_rows) {
    const Layout layout = kernels.layout(precision, by_rows);
    Matrix matrix(nullptr, outputs, inputs, data_of(bias, outputs), data_of(balance, inputs),
                  precision, layout);
    for_each_run(runs, outputs, inputs, [&](const float* values, int first, int count) {
      matrix.set_outputs(values, first, count, layout);
    });
    const void* data = matrix.packed;
    return to_bytes(std::move(matrix), data);
  });
  module.def("pack_table", [](const py::iterable& runs, int rows, int columns) {
    Table table(static_cast<const float*>(nullptr), rows, columns);
    for_each_run(runs, rows, columns, [&](const float* values, int first, int count) {
      table.set_rows(values, first, count);
    });
    const void* data = table.values;
    return to_bytes(std::move(table), data);
  });
  py::class_<Weights>(module, "Weights")
      .def(py::init())
      .def(
          "add_matrix",
          [](Weights& self, const Bytes& data, const std::string& name, int outputs, int inputs,
             const Kernels& kernels, Precision precision, bool by_rows) {
            const Layout layout = kernels.layout(precision, by_rows);
            add_view(self.matrices, name, Matrix(outputs, inputs, precision, layout, data.data()),
                     data);
          },
          py::keep_alive<1, 2>())
      .def(
          "add_table",
          [](Weights& self, const Bytes& data, const std::string& name, int count, int columns,
             bool is_mapped) {
            Table table(count, columns, data.data());
            table.is_mapped = is_mapped;
            add_view(self.tables, name, std::move(table), data);
          },
          py::keep_alive<1, 2>());
}

}  // namespace lenbeam
