// The engine and its jobs.
#include "engine/engine.h"

#include "python/bindings.h"

namespace lenbeam {
namespace {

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

// The seconds and the multiply-adds of each stage so far.
py::dict stages(const Engine& engine) {
  py::dict totals;
  for (int stage = 0; engine.scheduler() && stage < kStageCount; ++stage) {
    int64_t nanoseconds = 0, multiply_adds = 0;
    for (const Worker& worker : engine.scheduler()->workers()) {
      nanoseconds += worker.clock.nanoseconds[stage];
      multiply_adds += worker.clock.multiply_adds[stage];
    }
    totals[kStageNames[stage]] = py::make_tuple(nanoseconds / 1e9, multiply_adds);
  }
  return totals;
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
      .def("submit", &Engine::submit)
      .def("stages", &stages);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  bind_kernels(module);
  bind_model(module);
  bind_requests(module);
  bind_engine(module);
}

}  // namespace lenbeam
