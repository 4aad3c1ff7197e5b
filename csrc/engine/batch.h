// The sentences that one thread is decoding. They join and leave between any two steps.
#pragma once

#include <list>

#include "engine/job.h"
#include "engine/prompts.h"
#include "search/search.h"

namespace lenbeam {

// How much work a batch holds.
struct Load {
  const Model& model;
  int sentences = 0, rows = 0;
  size_t positions = 0;  // An estimate of those whose keys and values it will come to keep.

  void add(const JobItem& item);
};

class Batch {
 public:
  Batch(const Model& model, Worker& worker);

  // Encodes the items' sources, and makes them sentences of the batch.
  void admit(const std::vector<JobItem>& items);
  // One pass of the decoder. Sentences that end report to their jobs, and leave.
  void step();
  // Ends the job of every sentence. The batch is of no use afterwards.
  void fail(Failure failure);

  Load load() const;

 private:
  // Its given tokens, a target to score or a search's prefix, take a row each and share a step.
  // After them, a search has a row for each live hypothesis.
  struct Sentence {
    JobItem item;
    Encoded source;
    std::optional<Search> search = {};
    std::vector<int> given = {};               // After the start token, which comes first.
    const std::vector<int>* banned = nullptr;  // Null if the given tokens need no scores.
    size_t fed = 0, span = 0;                  // Given tokens in earlier steps, and in this one.
    std::vector<Node*> nodes = {};             // That the next step's rows continue.
    std::vector<int> written = {};             // Up to each of those, as its countdown counts.
    std::vector<float> attention = {};         // Of all its rows so far, if it keeps any.
    std::vector<size_t> first_rows = {};       // Of each position, in that.
    Answer answer = {};
  };

  void start(const JobItem& item, Encoded source);
  void keep_heads(Sentence& sentence, const std::vector<int>& heads, bool apart);
  static void trace_attention(const Sentence& sentence, Hypothesis& found);
  static const Probe* probe_at(const Sentence& sentence, size_t position);
  int add_probe(const Sentence& sentence, size_t position);
  static void read_probe(Sentence& sentence, size_t position, RowSummary*& summaries);
  static Remaining count_down(const Sentence& sentence, Link link, std::vector<int>& written);
  void add_rows(Sentence& sentence);
  RowSummary& add_summary();
  bool advance(Sentence& sentence, RowSummary*& summaries);

  const Model& model_;
  Transformer transformer_;
  Cache cache_;
  PromptReader prompts_;
  std::list<Sentence> sentences_;  // Those that have a shortlist are in front.
  std::vector<DecoderRow> rows_;
  std::vector<RowSummary> summaries_;
  size_t summaries_used_ = 0;
};

}  // namespace lenbeam
