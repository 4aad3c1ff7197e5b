// The engine and its jobs.
#include "engine/pool.h"
#include "python/bindings.h"

namespace lenbeam {
namespace {

Spec to_spec(py::handle from) {
  Spec spec;
  read_fields(from, spec);
  return spec;
}

Request to_request(py::handle from) {
  Request request;
  const auto kind = from.attr("kind").cast<std::string>();
  if (kind == "score") request.emplace<ScoreRequest>();
  if (kind == "length") request.emplace<LengthRequest>();
  std::visit([&](auto& each) { read_fields(from, each); }, request);
  return request;
}

// A forked child has its parent's pool but not its threads, and its locks in any state. That one
// can be neither used nor destroyed. The GIL guards this.
Pool& pool() {
  static Pool* current = nullptr;
  static int owner = 0;
  if (std::exchange(owner, process_id()) != process_id()) current = new Pool;
  return *current;
}

// A model, its predictors, and its share of the pool.
class Engine {
 public:
  Engine(const Kernels& kernels, py::handle spec, Precision precision, Weights& weights,
         int threads, int cores)
      : model_(kernels, to_spec(spec), precision, std::move(weights)),
        threads_(threads),
        cores_(cores) {
    require(threads >= 1, "an engine needs a thread");
    // Packing and parsing leave tens of free megabytes in a heap that the workers do not use.
    trim_heap();
  }
  ~Engine() { pool().leave(client()); }

  const Predictor& add_predictor(Weights& weights) {
    return predictors_.emplace_back(model_, std::move(weights));
  }

  std::shared_ptr<Job> submit(const py::sequence& given, const Predictor* predictor, bool urgent) {
    std::vector<Request> requests;
    for (const auto& each : given) requests.push_back(to_request(py::object(each)));
    return pool().submit(client(), std::move(requests), predictor, urgent);
  }

 private:
  Pool::Client& client() {
    if (std::exchange(pool_, &pool()) != &pool()) {
      static_cast<void>(client_.release());  // It was the parent's.
      client_.reset(new Pool::Client{model_, threads_, cores_});
    }
    return *client_;
  }

  const Model model_;
  const int threads_, cores_;
  std::list<Predictor> predictors_;
  const Pool* pool_ = nullptr;
  std::unique_ptr<Pool::Client> client_;
};

// Not gil_scoped_release: at exit Python ends a daemon thread as it takes the GIL back, and inside
// a destructor that aborts the process.
template <class Wait>
auto without_gil(Wait wait) {
  PyThreadState* state = PyEval_SaveThread();
  auto found = wait();
  PyEval_RestoreThread(state);
  return found;
}

// Calls `attempt` with a timeout until it succeeds, and looks for Ctrl-C between.
template <class Attempt>
void wait_until(Attempt attempt) {
  for (bool done = attempt(std::chrono::milliseconds(0)); !done;) {
    done = without_gil([&] { return attempt(std::chrono::milliseconds(50)); });
    if (PyErr_CheckSignals()) throw py::error_already_set();
  }
}

py::object or_none(const std::vector<float>& values) {
  return values.empty() ? py::object(py::none()) : Array(values.size(), values.data());
}

py::list to_tuples(const std::vector<Hypothesis>& hypotheses) {
  py::list tuples;
  for (const auto& [tokens, score, log_probability, capped, last, attention] : hypotheses)
    tuples.append(py::make_tuple(tokens, score, log_probability, capped, or_none(attention)));
  return tuples;
}

py::list wait_for_results(Job& job) {
  wait_until([&](auto timeout) { return job.wait(timeout); });
  py::list results;
  for (const auto& [failure, length, hypotheses, scores, attention] : job.results()) {
    results.append(
        py::make_tuple(int(failure), length, to_tuples(hypotheses), scores, or_none(attention)));
  }
  return results;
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

void bind_engine(py::module_& module) {
  module.attr("BUDGET_CHOICES") = kBudgetChoices;
  py::native_enum<Stop>(module, "Stop", "enum.Enum")
      .value("own", Stop::kOwn)
      .value("count", Stop::kCount)
      .value("bound", Stop::kBound)
      .value("best", Stop::kBest)
      .finalize();

  py::class_<Job, std::shared_ptr<Job>>(module, "Job")
      .def("wait", &wait_for_results)
      .def("steps", &wait_for_steps)
      .def("over", &Job::over)
      .def("cancel", &Job::cancel)
      .def("report", [](Job& job, int64_t ticket) { job.report_to(pool().completions, ticket); });
  module.def("completions",
             [] { return without_gil([&all = pool().completions] { return all.take(); }); });
  module.def("stages", [] {
    py::dict totals;
    for (int stage = 0; stage < kStageCount; ++stage) {
      const auto [nanoseconds, multiply_adds] = pool().total(Stage(stage));
      totals[kStageNames[stage]] = py::make_tuple(nanoseconds / 1e9, multiply_adds);
    }
    return totals;
  });

  py::class_<Encoding, std::shared_ptr<Encoding>>(module, "Encoding").def(py::init());
  py::class_<Predictor>(module, "Predictor");
  py::class_<Engine>(module, "Engine")
      .def(py::init<const Kernels&, py::handle, Precision, Weights&, int, int>(),
           py::keep_alive<1, 5>())
      .def("add_predictor", &Engine::add_predictor, py::keep_alive<1, 2>(),
           py::return_value_policy::reference)
      .def("submit", &Engine::submit);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  bind_kernels(module);
  bind_model(module);
  bind_engine(module);
  bind_slots(module);
}

}  // namespace lenbeam
