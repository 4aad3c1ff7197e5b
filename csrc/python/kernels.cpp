// Single kernels: for the torch back end, the check of coverage, the tests and the benchmarks.
#include "cpu/coverage.h"
#include "cpu/given_logits.h"
#include "engine/model.h"
#include "python/bindings.h"

namespace lenbeam {
namespace {

// Returns the source's shares and the target's, and then the range of each that is suspect.
py::tuple coverage_of(const CoverageLimits& limits, py::array_t<float> weights, float strength,
                      const py::bytes& source_letters, const py::bytes& target_letters) {
  require(weights.ndim() == 2, "the weights must be a matrix");
  if (weights.strides(1) != sizeof(float)) weights = Array(weights);
  CoveredSide source{source_letters}, target{target_letters};
  measure_coverage(weights.data(), weights.shape(0), weights.shape(1),
                   weights.strides(0) / int(sizeof(float)), strength, limits, source, target);
  return py::make_tuple(source.shares, target.shares, std::pair(source.first, source.end),
                        std::pair(target.first, target.end));
}

// One matrix kernel on its own, for tests and benchmarks.
struct Linear {
  const Kernels& kernels;
  Matrix matrix;
  RowBuffer in{matrix.inputs}, out{matrix.outputs};
  int rows = 0;
  Scratch scratch = {};

  void load(const Array& inputs) {
    require(inputs.ndim() == 2 && inputs.shape(1) == matrix.inputs,
            "the inputs do not match the matrix");
    rows = inputs.shape(0);
    for (int row = 0; row < rows; ++row)
      std::copy_n(inputs.data(row), matrix.inputs, in.rows(rows)[row]);
  }

  Array results() {
    const Rows view = out.rows(rows);
    return Array({rows, matrix.outputs}, {view.stride * sizeof(float), sizeof(float)}, view.data);
  }
};

// From [sentences, positions, width] to [sentences, windows, channels].
Array conv_pool(const Kernels& kernels, const Array& inputs, const std::vector<int>& sizes,
                const Array& filters, const Array& bias) {
  const Matrix matrix = pack(kernels, filters, bias, {}, Precision::kFloat32);
  require(inputs.ndim() == 3 && size_t(inputs.shape(0)) == sizes.size() &&
              inputs.shape(2) * kConvTaps == matrix.inputs,
          "the inputs do not match the sizes and the filters");
  const size_t positions = inputs.shape(1), width = inputs.shape(2);
  for (int size : sizes) require(size >= 0 && size_t(size) <= positions, "a size is out of range");
  Array pooled({int(sizes.size()), kPoolWindows, matrix.outputs});
  float* from = const_cast<float*>(inputs.data());
  float* to = pooled.mutable_data();
  RowBuffer buffer(matrix.outputs);
  const Rows out = buffer.rows(kPoolWindows);
  Scratch scratch;
  for (size_t i = 0; i < sizes.size(); ++i, from += positions * width) {
    kernels.conv_pool(matrix, {from, sizes[i], width}, kPoolWindow, out, scratch);
    for (int row = 0; row < out.count; ++row) to = std::copy_n(out[row], matrix.outputs, to);
  }
  return pooled;
}

// One head, whose queries, keys and values are [position, width]. Returns the results, and the
// weights unless the sight is causal.
std::pair<Array, Array> attend_blocks(const Kernels& kernels, Precision precision,
                                      const Array& queries, const Array& keys, const Array& values,
                                      const Array& biases, bool is_causal, int first_query,
                                      int reach) {
  const int length = biases.size(), width = keys.size() / std::max(length, 1);
  require(width > 0 && width % kMaxLanes == 0 && keys.size() == length * width &&
              values.size() == keys.size() && queries.size() % width == 0,
          "the queries, keys, values and biases do not match");
  const auto rows = [&](const Array& array, size_t stride) {
    return Rows{const_cast<float*>(array.data()), int(array.size() / stride), stride};
  };
  const AttentionKernels& attention =
      precision == Precision::kInt8 ? kernels.int8_attention : kernels.float32_attention;
  Buffer<uint8_t> memory;
  attention.write_blocks(rows(keys, width), rows(values, width), width, biases.data(),
                         memory.reserve(attention.blocks_bytes(width, length)));
  const int count = queries.size() / width;
  Array out({count, width}), weights({count, length});
  std::fill_n(weights.mutable_data(), weights.size(), 0.0f);
  Scratch scratch;
  attention.attend_blocks(rows(queries, width), {memory.data(), length, width},
                          {is_causal, first_query, reach}, rows(out, width),
                          is_causal ? Rows{} : rows(weights, length), 1, scratch);
  return {out, weights};
}

}  // namespace

void bind_kernels(py::module_& module) {
  py::native_enum<Precision>(module, "Precision", "enum.Enum")
      .value("float32", Precision::kFloat32)
      .value("int8", Precision::kInt8)
      .finalize();
  py::native_enum<Epilogue>(module, "Epilogue", "enum.Enum")
      .value("store", Epilogue::kStore)
      .value("add", Epilogue::kAdd)
      .value("multiply", Epilogue::kMultiply)
      .value("relu", Epilogue::kRelu)
      .value("gelu", Epilogue::kGelu)
      .value("gelu_tanh", Epilogue::kGeluTanh)
      .value("swish", Epilogue::kSwish)
      .finalize();
  PYBIND11_NUMPY_DTYPE(Candidate, score, hypothesis, token);

  module.attr("MAX_BEAM") = kMaxBeam;
  module.attr("ROW_PADDING") = kRowPadding;
  module.attr("HEAD_MULTIPLE") = kMaxLanes;
  module.def("instruction_sets", [] {
    py::dict supported;
    for (const InstructionSet& set : instruction_sets()) supported[set.name] = set.supported;
    return supported;
  });

  py::class_<Kernels, std::unique_ptr<Kernels, py::nodelete>>(module, "Kernels")
      .def_static("named", &kernels_for, py::return_value_policy::reference)
      .def("attend_blocks", &attend_blocks)
      .def("conv_pool", &conv_pool)
      .def("run_peak", [](const Kernels& kernels, Precision precision,
                          int repeats) { return kernels.run_peak(precision, repeats); })
      .def(
          "search_step",
          [](const Kernels& kernels, const Array& logits, const Array& sums, const Array& eos_bonus,
             int beam, int eos, const std::vector<int>& banned) {
            require(logits.ndim() == 3, "logits must be [sentences, live, vocabulary]");
            const int sentences = logits.shape(0), live = logits.shape(1),
                      vocabulary = logits.shape(2);
            require(sums.size() == sentences * live && eos_bonus.size() == sentences,
                    "sums and eos_bonus must match the logits");
            const GivenLogits given = {logits.data(), sums.data(), eos_bonus.data(),
                                       sentences,     live,        vocabulary};
            std::vector<Candidate> best;
            {
              py::gil_scoped_release released;
              best = search_step(kernels, given, beam, eos, banned);
            }
            return py::array_t<Candidate>({sentences, 2 * beam}, best.data());
          },
          "logits"_a, "sums"_a, "eos_bonus"_a, "beam"_a, "eos"_a, "banned"_a);

  py::class_<CoverageLimits>(module, "CoverageMeter")
      .def(py::init<double, double, double, double, int>())
      .def("measure", &coverage_of);

  py::class_<Linear>(module, "Linear")
      .def(py::init([](const Kernels& kernels, const Array& weights, const MaybeArray& bias,
                       const MaybeArray& balance, Precision precision) {
        return Linear{kernels, pack(kernels, weights, bias, balance, precision)};
      }))
      .def("load", &Linear::load)
      .def("run",
           [](Linear& self, Epilogue epilogue) {
             return self.kernels.linear(self.matrix, self.in.rows(self.rows), epilogue,
                                        self.out.rows(self.rows), self.scratch);
           })
      .def("results", &Linear::results);
}

}  // namespace lenbeam
