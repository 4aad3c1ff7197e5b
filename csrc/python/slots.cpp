// The torch back end's slots, as far as the host fills them, steps them and reads them.
#include <cstring>

#include "python/bindings.h"
#include "python/slot_arguments.h"
#include "search/host_step.h"
#include "search/hypotheses.h"

namespace lenbeam {
namespace {

// Row `index` of one of the arrays, which must have room for `count` values.
template <class T>
T* row_of(const py::dict& arrays, const char* name, size_t index, size_t count = 1) {
  auto array = arrays[name].cast<py::array>();
  require(size_t(array.nbytes() / array.shape(0)) >= count * sizeof(T), "a slot has no room");
  return static_cast<T*>(array.mutable_data(index));
}

// Writes each request to its row of `arrays`, which are zeros in the layout of a SlotStep's.
void start_slots(const py::sequence& requests, const py::dict& arrays, int vocabulary, int capacity,
                 int eos) {
  const auto known = [&](int token) {
    require(token >= 0 && token < vocabulary, "a token lies outside the vocabulary");
    return token;
  };
  for (size_t i = 0; i < requests.size(); ++i) {
    SearchRequest request;
    read_fields(py::object(requests[i]), request);
    const Rules rules = *row_of<Rules>(arrays, "rules", i) = rules_of(request);
    const auto& [eos_bonus, scale, offset, length_weight] = request.tables;
    const int cap = scale.size();
    require(cap >= 1 && request.beam >= 1 && request.beam <= kMaxBeam &&
                rules.finishers <= kMaxBeam && (!rules.samples || request.beam == 1),
            "the cap, the beam or the finishers are out of range");
    *row_of<Beam>(arrays, "beams", i) = {request.beam, cap};
    float* tables = row_of<float>(arrays, "tables", i, 4 * capacity);
    for (const auto* table :
         {&eos_bonus, &scale, &offset, &std::as_const(request.draws.uniforms)}) {
      require(table->size() <= size_t(capacity), "a table's length is out of range");
      std::copy(table->begin(), table->end(), std::exchange(tables, tables + capacity));
    }
    const int forced = std::min(rules.prefix_size, cap);
    std::transform(request.prefix.tokens.begin(), request.prefix.tokens.begin() + forced,
                   row_of<int>(arrays, "prefixes", i, forced), known);
    PhraseToken* phrases = row_of<PhraseToken>(arrays, "phrases", i, rules.phrase_tokens);
    for (const PhraseToken each : phrases_of(request)) *phrases++ = {known(each.token), each.size};
    uint8_t* marks = row_of<uint8_t>(arrays, "marks", i, vocabulary);
    for (int token : request.bans.tokens) marks[known(token)] = kBannedToken;
    known(request.start);
    *row_of<Timestamps>(arrays, "timestamps", i) = request.timestamps;
    const int first = known(request.timestamps.first);
    require(!first || (first > eos && request.timestamps.opening >= 0 && !rules.has_budget),
            "the timestamps are out of range");
    require(rules.unseen >= 0, "a ban is out of range");
  }
}

// On float32 logits, with everything in the host's memory.
void advance_slots(const Kernels& kernels, const py::dict& arguments) {
  const SlotStep step = to_slot_step(arguments);
  // Only this step knows their rules: a GPU's kernels are not given them.
  const auto* timestamps = reinterpret_cast<Timestamps*>(arguments["timestamps"].cast<uintptr_t>());
  std::vector<RowSummary> rows(step.beam);
  std::vector<Candidate> candidates;
  std::vector<int> banned, history;
  std::vector<float> listed(step.vocabulary);
  for (int sentence = 0; sentence < step.sentences; ++sentence) {
    const int64_t slot = step.slots[sentence];
    const Bookkeeper search = step.search(slot);
    if (!search.beam.live) continue;
    const uint8_t* marks = step.marks_of(slot);
    banned.clear();
    for (int token = 0; token < step.vocabulary; ++token)
      if (marks[token] == kBannedToken) banned.push_back(token);
    for (int i = 0; i < search.beam.live; ++i) {
      const int64_t row = int64_t(sentence) * step.beam + i;
      const float* logits = static_cast<const float*>(step.logits) + row * step.stride;
      for (int token = 0; token < step.vocabulary; ++token)
        listed[token] = marks[token] == kUnlistedToken ? -INFINITY : logits[token];
      prepare_row(search, i, banned, timestamps[slot], rows[i], history);
      rows[i].shift = step.shifts[row];
      kernels.summarize(listed.data(), step.vocabulary, rows[i]);
    }
    if (!take_step(search, rows.data(), candidates)) step.fail(slot);
  }
}

// Each Hypothesis's first four fields, and the row that wrote each token.
py::list read_slot(const Words& words, const Words& given_links, int n_best) {
  require(words.nbytes() == sizeof(Beam), "the words are not those of a beam");
  Beam beam;
  std::memcpy(static_cast<void*>(&beam), words.data(), sizeof beam);
  require(size_t(given_links.nbytes()) >= beam.length * beam.size * sizeof(Link),
          "links are missing");
  const auto* links = reinterpret_cast<const Link*>(given_links.data());
  py::list found;
  for (const Hypothesis& each : best_hypotheses(beam, links, n_best)) {
    std::vector<int> rows(each.tokens.size() + 1, each.last);
    for (int step = each.tokens.size() - 1; step >= 0; --step)
      rows[step] = links[step * beam.size + rows[step + 1]].parent;
    found.append(py::make_tuple(each.tokens, each.score, each.log_probability, each.capped,
                                Words(rows.size() - each.capped, rows.data())));
  }
  return found;
}

}  // namespace

void bind_slots(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Finished, score, log_probability, tokens, last, capped);
  PYBIND11_NUMPY_DTYPE(Beam, size, cap, length, live, finished_count, failed, best_ended, sums,
                       characters, costs, finished);
  PYBIND11_NUMPY_DTYPE(Rules, temperature, top_p, samples, top_k, start, prefix_size, scores_prefix,
                       demotes_eos, no_repeat_ngram, phrase_tokens, unseen, on_logits, renormalize,
                       repetition_penalty, stop, finishers, forced_eos, narrows, bound_scale,
                       margin, merge, has_budget, least, most, cost, budget_margin, length_term);
  module.def("beam_type", &py::dtype::of<Beam>);
  module.def("rules_type", &py::dtype::of<Rules>);
  module.def("start_slots", &start_slots);
  module.def("advance_slots", &advance_slots);
  module.def("read_slot", &read_slot);
}

}  // namespace lenbeam
