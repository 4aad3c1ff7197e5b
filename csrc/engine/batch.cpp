#include "engine/batch.h"

namespace lenbeam {

namespace {

// The positions that it adds to a batch.
size_t own_size(const Model& model, const Source& source) {
  return source.size() - (model.spec.is_decoder_only() ? source.shared : 0);
}

}  // namespace

void Load::add(const JobItem& item) {
  int live = 1;  // On average.
  if (const auto* search = item.as<SearchRequest>())
    live = search->pruning.margin ? (search->beam + 3) / 4 : search->beam;
  const auto* score = item.as<ScoreRequest>();
  ++sentences;
  // A score's rows come all at once and only once, so a step can take more of them.
  rows += score ? ceil_div<size_t>(2 * std::min(score->target.size(), kSpanRows), 3) : live;
  // The source, the target, and half of that for each hypothesis's own branch.
  const Source& source = item.source();
  positions += own_size(model, source);
  if (!model.spec.ssru) positions += size_t(source.expected_length) * (2 + live) / 2;
}

Batch::Batch(const Model& model, Worker& worker)
    : model_(model),
      transformer_(model, worker),
      cache_(model.node_bytes()),
      prompts_(model, transformer_, cache_) {}

void Batch::admit(const std::vector<JobItem>& items) {
  for (auto first = items.begin(), end = first; first != items.end(); first = end) {
    std::vector<const Source*> sources;
    const Predictor* predictor = first->predictor();
    for (size_t rows = 0; end != items.end() && end->predictor() == predictor; ++end) {
      rows += own_size(model_, end->source());
      const bool is_full = rows > kSpanRows || model_.convolutions;
      if (is_full && end != first) break;
      sources.push_back(&end->source());
    }
    const auto abandoned = [&] {
      return std::all_of(first, end, [](const JobItem& item) { return item.job->over(); });
    };
    std::vector<Encoded> encoded = model_.spec.is_decoder_only()
                                       ? prompts_.read(sources, predictor, abandoned)
                                       : transformer_.encode(sources, predictor, abandoned);
    for (size_t i = 0; i < encoded.size(); ++i) start(first[i], std::move(encoded[i]));
  }
}

void Batch::start(const JobItem& item, Encoded source) {
  const float length = source.predicted_length;
  if (std::isnan(length) || item.as<LengthRequest>()) {
    cache_.release(source.last_node);
    return item.finish(std::isnan(length) ? Answer{Failure::kNotANumber}
                                          : Answer{Failure::kNone, int(length)});
  }
  const auto* search = item.as<SearchRequest>();
  const bool is_short = search && (search->pruning.rescored || search->pruning.listed);
  Sentence& sentence = *sentences_.insert(is_short ? sentences_.begin() : sentences_.end(),
                                          {item, std::move(source)});
  if (Node* node = std::exchange(sentence.source.last_node, nullptr)) sentence.nodes = {node};
  std::vector<int>& given = sentence.given;
  if (search) {
    sentence.answer.predicted_length = length;
    const int forced = sentence.search.emplace(*search, model_.spec.eos, length).beam.length;
    given.assign(search->prefix.tokens.begin(), search->prefix.tokens.begin() + forced);
    given.insert(given.begin(), search->start);
    if (search->prefix.scored) sentence.banned = &search->bans.tokens;
    keep_heads(sentence, search->heads, false);
    if (search->pruning.rescored)
      sentence.source.shortlist = Shortlist::by_sketch(model_, *item.predictor()->sketch, *search);
    else if (search->pruning.listed)
      sentence.source.shortlist.tokens = model_.lexicon->candidates(*search, model_.spec.eos);
  } else {
    const ScoreRequest& score = *item.as<ScoreRequest>();
    given = score.target;
    given.insert(given.begin(), score.start);
    sentence.banned = &score.banned;
    if (score.attends)
      keep_heads(sentence, score.heads.empty() ? model_.spec.shown_heads : score.heads,
                 score.apart);
  }
}

void Batch::keep_heads(Sentence& sentence, const std::vector<int>& heads, bool apart) {
  if (heads.empty()) return;
  const int count = heads.size();
  Encoded& source = sentence.source;
  source.parts.assign(model_.spec.decoder_layers * model_.spec.head_count, -1);
  for (int i = 0; i < count; ++i) source.parts[heads[i]] = apart ? i : 0;
  source.kept = {nullptr, nullptr, apart ? count : 1, apart ? 1 : 1.0f / count, source.length};
}

// Follows the hypothesis back through the rows that it went through.
void Batch::trace_attention(const Sentence& sentence, Hypothesis& found) {
  const int length = sentence.source.length, last = found.tokens.size();
  found.attention.resize(size_t(last + !found.capped) * length);
  for (int position = last, row = found.last; position >= 0; --position) {
    if (position < last) row = sentence.search->parent(position, row);
    if (position < last || !found.capped)
      std::copy_n(&sentence.attention[(sentence.first_rows[position] + row) * length], length,
                  &found.attention[size_t(position) * length]);
  }
}

void Batch::step() {
  if (sentences_.empty()) return;
  rows_.clear();
  summaries_used_ = 0;
  for (Sentence& sentence : sentences_) add_rows(sentence);
  transformer_.step(rows_, summaries_.data());
  if (model_.spec.ssru)
    for (const DecoderRow& row : rows_) cache_.release(std::exchange(row.node->parent, nullptr));

  RowSummary* summaries = summaries_.data();
  for (auto sentence = sentences_.begin(); sentence != sentences_.end();) {
    if (!advance(*sentence, summaries)) {
      sentence->item.finish(std::move(sentence->answer));
    } else if (!sentence->item.job->over()) {
      ++sentence;
      continue;
    }
    for (Node* node : sentence->nodes) cache_.release(node);
    sentence = sentences_.erase(sentence);
  }
}

void Batch::fail(Failure failure) {
  for (const Sentence& sentence : sentences_) sentence.item.finish({failure});
}

Load Batch::load() const {
  Load load{model_};
  for (const Sentence& sentence : sentences_) load.add(sentence.item);
  return load;
}

RowSummary& Batch::add_summary() {
  if (summaries_used_ == summaries_.size())
    summaries_.emplace_back().ends = model_.spec.ends.empty() ? nullptr : &model_.spec.ends;
  return summaries_[summaries_used_++];
}

// Null unless the row at that position is probed. It is then the position's only row.
const Probe* Batch::probe_at(const Sentence& sentence, size_t position) {
  const Probe* probe = sentence.search ? &sentence.search->request.probe : nullptr;
  return probe && !probe->tokens.empty() && size_t(probe->step) == position ? probe : nullptr;
}

// A probe has a summary of its own, with no bans, ahead of any other of its row. Returns how many.
int Batch::add_probe(const Sentence& sentence, size_t position) {
  const Probe* probe = probe_at(sentence, position);
  if (!probe) return 0;
  RowSummary& summary = add_summary();
  summary.reset_for(probe->tokens[0], {});
  for (int token : probe->tokens) summary.mark(token, Mark::kWatched);
  return 1;
}

void Batch::read_probe(Sentence& sentence, size_t position, RowSummary*& summaries) {
  const Probe* probe = probe_at(sentence, position);
  if (!probe) return;
  RowSummary& summary = *summaries++;
  if (!summary.finish()) sentence.answer.failure = Failure::kNotANumber;
  for (int token : probe->tokens)
    sentence.answer.log_probabilities.push_back(summary.log_probability(token));
}

// What remains after the row that `link` makes. Its count so far is appended to `written`.
Remaining Batch::count_down(const Sentence& sentence, Link link, std::vector<int>& written) {
  if (!sentence.search || sentence.search->request.countdown.widths.empty()) return {};
  const Countdown& countdown = sentence.search->request.countdown;
  const bool is_start = sentence.written.empty();
  written.push_back(is_start ? 0 : sentence.written[link.parent] + countdown.widths[link.token]);
  const float factor = countdown.relative ? std::max(sentence.source.predicted_length, 1.0f) : 1;
  const float used = countdown.scale * written.back();
  return {countdown.least * factor - used, countdown.most * factor - used};
}

void Batch::add_rows(Sentence& sentence) {
  std::vector<Node*>& nodes = sentence.nodes;
  std::vector<int> written;  // For the rows that `nodes` will next be.
  const size_t left = sentence.given.size() - 1 - sentence.fed;
  sentence.span = std::min(left, kSpanRows);
  const int live = sentence.search && sentence.span == left ? sentence.search->beam.live : 0;
  const size_t width = size_t(sentence.source.kept.part_count) * sentence.source.length;
  size_t row = width ? sentence.attention.size() / width : 0;
  sentence.attention.resize((row + sentence.span + live) * width);
  const auto add_row = [&](Link link, size_t position, int summaries) {
    if (position == 0 && model_.spec.is_decoder_only())
      link = {0, sentence.item.source().tokens.back()};
    Node* node = cache_.extend(nodes.empty() ? nullptr : nodes[link.parent]);
    float* weights = width ? &sentence.attention[row * width] : nullptr;
    if (width && sentence.first_rows.size() == position) sentence.first_rows.push_back(row);
    ++row;
    rows_.push_back({link.token, sentence.source.prompt_nodes + int(position), node,
                     &sentence.source, summaries, weights, count_down(sentence, link, written)});
  };
  const auto continue_from = [&](size_t last_rows) {
    for (Node* node : nodes) cache_.release(node);
    nodes.clear();
    sentence.written = std::exchange(written, {});
    for (auto at = rows_.end() - last_rows; at != rows_.end(); ++at) nodes.push_back(at->node);
  };
  for (size_t at = sentence.fed; at < sentence.fed + sentence.span; ++at) {
    const int probes = add_probe(sentence, at);
    if (sentence.banned) add_summary().reset_for(sentence.given[at + 1], *sentence.banned);
    add_row({0, sentence.given[at]}, at, probes + bool(sentence.banned));
    continue_from(1);
  }
  if (!live) return;
  Search& search = *sentence.search;
  for (int i = 0; i < live; ++i) {
    const int probes = add_probe(sentence, search.beam.length);
    search.prepare(i, add_summary());
    add_row(search.last_link(i), search.beam.length, probes + 1);
  }
  continue_from(live);
}

// Takes the sentence's summaries. Returns whether it goes on, and else its answer is complete.
bool Batch::advance(Sentence& sentence, RowSummary*& summaries) {
  Answer& answer = sentence.answer;
  std::optional<Search>& search = sentence.search;
  const JobItem& item = sentence.item;
  for (size_t i = 0; i < sentence.span; ++i) {
    read_probe(sentence, sentence.fed, summaries);
    const int token = sentence.given[++sentence.fed];
    if (sentence.banned && !summaries->finish()) answer.failure = Failure::kNotANumber;
    const float cost = sentence.banned ? summaries++->log_probability(token) : 0;
    if (search)
      search->beam.sums[0] += cost;
    else
      answer.log_probabilities.push_back(cost);
    if (search && search->request.traced) item.job->trace(item.index, {token, cost});
  }
  bool goes_on = sentence.fed + 1 < sentence.given.size();
  if (search && !goes_on) {
    read_probe(sentence, search->beam.length, summaries);
    const float before = search->beam.sums[0];
    if (!search->advance(std::exchange(summaries, summaries + search->beam.live)))
      answer.failure = Failure::kNotANumber;
    else if (const auto& best = search->candidates; search->request.traced && !best.empty())
      item.job->trace(item.index, {best[0].token, best[0].score - before});
    goes_on = search->beam.live;
    if (!goes_on) answer.hypotheses = search->best();
    for (Hypothesis& found : answer.hypotheses)
      if (!sentence.attention.empty()) trace_attention(sentence, found);
  }
  if (!search && !goes_on) answer.attention = std::move(sentence.attention);
  return goes_on && answer.failure == Failure::kNone;
}

}  // namespace lenbeam
