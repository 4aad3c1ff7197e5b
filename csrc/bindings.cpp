// lenbeam._native. Its types are in lenbeam/_native.pyi.
#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "cpu/given_logits.h"
#include "engine/engine.h"
#include "slot_arguments.h"

namespace py = pybind11;
using namespace py::literals;
using namespace lenbeam;

namespace {

using Array = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Words = py::array_t<int32_t, py::array::c_style>;
using Bytes = py::array_t<uint8_t, py::array::c_style>;
using MaybeArray = std::optional<Array>;

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

std::vector<float> to_vector(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

const float* data_of(const MaybeArray& array, py::ssize_t size) {
  require(!array || array->size() == size, "a vector does not match its matrix");
  return array ? array->data() : nullptr;
}

Matrix pack(const Kernels& kernels, const Array& weights, const MaybeArray& bias,
            const MaybeArray& balance, Precision precision) {
  require(weights.ndim() == 2 && weights.size() > 0, "weights must be a matrix");
  return Matrix(weights.data(), weights.shape(0), weights.shape(1), data_of(bias, weights.shape(0)),
                data_of(balance, weights.shape(1)), precision, kernels.layout(precision));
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

// Calls `attempt` with a timeout and without the GIL until it succeeds, and looks for Ctrl-C
// between.
template <class Attempt>
void wait_until(Attempt attempt) {
  for (bool done = attempt(std::chrono::milliseconds(0)); !done;) {
    // Not gil_scoped_release: at exit Python ends a daemon thread as it takes the GIL back, and
    // inside a destructor that aborts the process.
    PyThreadState* state = PyEval_SaveThread();
    done = attempt(std::chrono::milliseconds(50));
    PyEval_RestoreThread(state);
    if (PyErr_CheckSignals()) throw py::error_already_set();
  }
}

const std::vector<Result>& wait(Job& job) {
  wait_until([&](auto timeout) { return job.wait(timeout); });
  return job.results();
}

// Empty once the job is over and there are no more.
std::vector<Step> wait_for_steps(Job& job, size_t sentence, size_t first) {
  require(sentence < job.requests.size(), "the job has no such sentence");
  std::vector<Step> steps;
  wait_until([&](auto timeout) {
    const bool over = job.over();
    steps = job.steps(sentence, first, timeout);
    return over || !steps.empty();
  });
  return steps;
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
  module.attr("HEAD_MULTIPLE") = kMaxLanes;
  module.def("instruction_sets", [] {
    py::dict supported;
    for (const InstructionSet& set : instruction_sets()) supported[set.name] = set.supported;
    return supported;
  });

  py::class_<Kernels, std::unique_ptr<Kernels, py::nodelete>>(module, "Kernels")
      .def_static("named", &kernels_for, py::return_value_policy::reference)
      .def("conv_pool", &conv_pool)
      .def("advance_slots",
           [](const Kernels& kernels, const py::dict& step) {
             advance_slots(kernels, to_slot_step(step));
           })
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

  py::class_<Linear>(module, "Linear")
      .def(py::init([](const Kernels& kernels, const Array& weights, const MaybeArray& bias,
                       const MaybeArray& balance, Precision precision) {
        return Linear{kernels, pack(kernels, weights, bias, balance, precision)};
      }))
      .def("load", &Linear::load)
      .def("run",
           [](Linear& self, Epilogue epilogue) {
             self.kernels.linear(self.matrix, self.in.rows(self.rows), epilogue,
                                 self.out.rows(self.rows), self.scratch);
           })
      .def("results", &Linear::results);
}

void bind_model(py::module_& module) {
  py::class_<Spec>(module, "Spec")
      .def(py::init([](int width, int heads, int head_width, int encoder_layers, int decoder_layers,
                       int max_source, int max_target, bool centred_norm, bool pre_norm,
                       float norm_epsilon, Epilogue activation, int eos, int unplaced) {
             return Spec{width,
                         {heads, head_width},
                         encoder_layers,
                         decoder_layers,
                         max_source,
                         max_target,
                         centred_norm,
                         pre_norm,
                         norm_epsilon,
                         activation,
                         eos,
                         unplaced};
           }),
           py::kw_only(), "width"_a, "heads"_a, "head_width"_a, "encoder_layers"_a,
           "decoder_layers"_a, "max_source"_a, "max_target"_a, "centred_norm"_a, "pre_norm"_a,
           "norm_epsilon"_a, "activation"_a, "eos"_a, "unplaced"_a);

  module.def("pack_matrix", [](const Kernels& kernels, const Array& weights, const MaybeArray& bias,
                               const MaybeArray& balance, Precision precision) {
    Matrix matrix = pack(kernels, weights, bias, balance, precision);
    const void* data = matrix.packed;
    return to_bytes(std::move(matrix), data);
  });
  module.def("pack_table", [](const Array& values) {
    require(values.ndim() == 2, "a table must be a matrix");
    Table table(values.data(), values.shape(0), values.shape(1));
    const void* data = table.values;
    return to_bytes(std::move(table), data);
  });
  py::class_<Weights>(module, "Weights")
      .def(py::init())
      .def(
          "add_matrix",
          [](Weights& self, const Bytes& data, const std::string& name, int outputs, int inputs,
             const Kernels& kernels, Precision precision) {
            const Layout layout = kernels.layout(precision);
            add_view(self.matrices, name, Matrix(outputs, inputs, precision, layout, data.data()),
                     data);
          },
          py::keep_alive<1, 2>())
      .def(
          "add_table",
          [](Weights& self, const Bytes& data, const std::string& name, int count, int columns) {
            add_view(self.tables, name, Table(count, columns, data.data()), data);
          },
          py::keep_alive<1, 2>());
}

Budget to_budget(const py::object& budget) {
  if (budget.is_none()) return {};
  const auto widths = budget.attr("widths").cast<Bytes>();
  return {{widths.data(), widths.data() + widths.size()},
          budget.attr("least").cast<int>(),
          budget.attr("most").cast<int>(),
          budget.attr("cost").cast<float>(),
          budget.attr("margin").cast<float>()};
}

Draws to_draws(const py::object& draws) {
  if (draws.is_none()) return {};
  return {draws.attr("temperature").cast<double>(), draws.attr("top_k").cast<int>(),
          draws.attr("top_p").cast<double>(), to_vector(draws.attr("uniforms").cast<Array>())};
}

void bind_requests(py::module_& module) {
  py::native_enum<Stop>(module, "Stop", "enum.Enum")
      .value("own", Stop::kOwn)
      .value("count", Stop::kCount)
      .value("bound", Stop::kBound)
      .value("best", Stop::kBest)
      .finalize();
  py::class_<Rules>(module, "Rules").def(py::init([](const py::object& rules) {
    const auto flag = [&](const char* name) { return rules.attr(name).cast<bool>(); };
    return Rules{
        rules.attr("no_repeat_ngram").cast<int>(),
        rules.attr("banned_sequences").cast<std::vector<std::vector<int>>>(),
        flag("sees_start"),
        {rules.attr("repetition_penalty").cast<float>(), flag("on_logits"), flag("renormalize")},
        rules.attr("stop").cast<Stop>(),
        rules.attr("finishers").cast<int>(),
        rules.attr("bound_scale").cast<float>(),
        flag("forced_eos"),
        flag("wary_after_forced"),
        flag("follows"),
        flag("attends"),
        flag("traced")};
  }));
  py::class_<Request>(module, "Request")
      .def(py::init([](std::vector<int> source, int beam, int n_best, std::vector<int> banned,
                       const Array& eos_bonus, const Array& scale, const Array& offset,
                       float length_weight, float target_length, int start, std::vector<int> forced,
                       const Rules& rules, const py::object& budget, const py::object& draws) {
        return Request{std::move(source),
                       beam,
                       n_best,
                       std::move(banned),
                       to_vector(eos_bonus),
                       to_vector(scale),
                       to_vector(offset),
                       length_weight,
                       target_length,
                       start,
                       std::move(forced),
                       rules,
                       to_budget(budget),
                       to_draws(draws)};
      }));
}

void bind_engine(py::module_& module) {
  py::native_enum<Failure>(module, "Failure", "enum.Enum")
      .value("none", Failure::kNone)
      .value("not_a_number", Failure::kNotANumber)
      .value("out_of_memory", Failure::kOutOfMemory)
      .value("cancelled", Failure::kCancelled)
      .finalize();

  py::class_<Step>(module, "Step")
      .def_readonly("token", &Step::token)
      .def_readonly("log_probability", &Step::log_probability);
  py::class_<Hypothesis>(module, "Hypothesis")
      .def_readonly("tokens", &Hypothesis::tokens)
      .def_readonly("score", &Hypothesis::score)
      .def_readonly("capped", &Hypothesis::capped);
  PYBIND11_NUMPY_DTYPE(Finished, score, tokens, last, capped);
  PYBIND11_NUMPY_DTYPE(Beam, size, cap, length, live, finished_count, failed, sums, finished);
  module.def("beam_type", &py::dtype::of<Beam>);
  module.def("best_hypotheses", [](const Words& words, const Words& links, int n_best) {
    require(words.nbytes() == sizeof(Beam), "the words are not those of a beam");
    Beam beam;
    std::memcpy(static_cast<void*>(&beam), words.data(), sizeof beam);
    require(size_t(links.nbytes()) >= beam.length * beam.size * sizeof(Link), "links are missing");
    return best_hypotheses(beam, reinterpret_cast<const Link*>(links.data()), n_best);
  });
  py::class_<Result>(module, "Result")
      .def_readonly("hypotheses", &Result::hypotheses)
      .def_readonly("predicted_length", &Result::predicted_length)
      .def_readonly("log_probabilities", &Result::log_probabilities)
      .def_property_readonly(
          "attention",
          [](const Result& self) { return Array(self.attention.size(), self.attention.data()); })
      .def_readonly("failure", &Result::failure);
  py::class_<Job, std::shared_ptr<Job>>(module, "Job")
      .def("wait", &wait)
      .def("steps", &wait_for_steps)
      .def("over", &Job::over)
      .def("cancel", &Job::cancel);

  py::class_<Engine>(module, "Engine")
      .def(py::init([](const Kernels& kernels, const Spec& spec, Precision precision,
                       Weights& weights, int threads) {
             return std::make_unique<Engine>(kernels, spec, precision, std::move(weights), threads);
           }),
           py::keep_alive<1, 5>())
      .def("submit", &Engine::submit);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  bind_kernels(module);
  bind_model(module);
  bind_requests(module);
  bind_engine(module);
}
