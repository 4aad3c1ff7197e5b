// Python's requests as the engine's.
#include "engine/request.h"
#include "python/bindings.h"

namespace lenbeam {
namespace {

std::vector<float> to_vector(const Array& array) {
  return {array.data(), array.data() + array.size()};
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

}  // namespace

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
        flag("scores_forced"),
        flag("follows"),
        flag("attends"),
        flag("traced"),
        rules.attr("margin").cast<float>(),
        rules.attr("merge").cast<int>(),
        rules.attr("rescored").cast<int>()};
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

}  // namespace lenbeam
