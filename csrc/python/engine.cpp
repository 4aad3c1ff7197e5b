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

// Every wait has a limit, after which Python looks for Ctrl-C and for the end of the process.
// lenbeam/_util/shutdown.py sees to it that no thread is in here once the interpreter finalises.
template <class Wait>
auto without_gil(int milliseconds, Wait wait) {
  std::optional<py::gil_scoped_release> released;
  if (milliseconds) released.emplace();  // To get it back may take another thread's whole turn.
  return wait(std::chrono::milliseconds(milliseconds));
}

// [row][source position].
py::object attention_or_none(const std::vector<float>& values, size_t positions) {
  if (values.empty()) return py::none();
  return Array({values.size() / positions, positions}, values.data());
}

py::list to_tuples(const std::vector<Hypothesis>& hypotheses, size_t positions) {
  py::list tuples;
  for (const auto& [tokens, score, log_probability, capped, last, end, aligned] : hypotheses) {
    tuples.append(py::make_tuple(tokens, score, log_probability, capped,
                                 attention_or_none(aligned, positions), py::none(), end));
  }
  return tuples;
}

// Those that have come so far, but for the `first` that came.
py::list answers_of(const Job& job, size_t first) {
  py::list answers;
  for (size_t place = first, end = job.answer_count(); place < end; ++place) {
    const auto& [index, answer] = job.answer(place);
    const auto& [failure, length, hypotheses, scores, attention] = answer;
    const size_t positions =
        std::visit([](const auto& request) { return request.source.size(); }, job.requests[index]);
    answers.append(py::make_tuple(index, int(failure), length, to_tuples(hypotheses, positions),
                                  scores, attention_or_none(attention, positions)));
  }
  return answers;
}

void wait_for_end(Job& job, int milliseconds) {
  without_gil(milliseconds, [&](auto timeout) { return job.wait(timeout); });
}

std::vector<Step> wait_for_steps(Job& job, size_t sentence, size_t first, int milliseconds) {
  require(sentence < job.requests.size(), "the job has no such sentence");
  return without_gil(milliseconds,
                     [&](auto timeout) { return job.steps(sentence, first, timeout); });
}

std::vector<int64_t> wait_for_tickets(Completions& completions, int milliseconds) {
  return without_gil(milliseconds, [&](auto timeout) { return completions.take(timeout); });
}

void bind_engine(py::module_& module) {
  module.attr("BUDGET_CHOICES") = kBudgetChoices;
  py::native_enum<Stop>(module, "Stop", "enum.Enum")
      .value("own", Stop::kOwn)
      .value("count", Stop::kCount)
      .value("bound", Stop::kBound)
      .value("best", Stop::kBest)
      .finalize();

  py::class_<Turns>(module, "Turns")
      .def(py::init())
      .def("set", &Turns::set)
      .def("remove", &Turns::remove)
      .def("current", &Turns::current)
      .def("end_turn", &Turns::end_turn);
  py::class_<Completions, std::shared_ptr<Completions>>(module, "Completions")
      .def(py::init())
      .def("add", &Completions::add)
      .def("take", &wait_for_tickets);
  py::class_<Job, std::shared_ptr<Job>>(module, "Job")
      .def("wait", &wait_for_end)
      .def("answers", &answers_of)
      .def("steps", &wait_for_steps)
      .def("over", &Job::over)
      .def("cancel", &Job::cancel)
      .def("report_to", &Job::report_to);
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
