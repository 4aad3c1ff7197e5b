// The sentences that one thread is decoding. They join and leave between any two steps.
#pragma once

#include <list>

#include "engine/search.h"
#include "engine/transformer.h"

namespace lenbeam {

// How much work a batch holds.
struct Load {
  int sentences = 0, rows = 0, source_tokens = 0;

  void add(const Request& request) {
    ++sentences;
    rows += request.rules.margin ? (request.beam + 1) / 2 : request.beam;  // On average.
    source_tokens += request.source.size();
  }
};

class Batch {
 public:
  Batch(const Model& model, Worker& worker);

  // Encodes the tasks' sources and starts their searches.
  void admit(const std::vector<Task>& tasks);
  // One token for every live hypothesis. Sentences that end report to their jobs, and leave.
  void step();
  // Ends the job of every sentence. The batch is of no use afterwards.
  void fail(Failure failure);

  Load load() const;

 private:
  struct Sentence {
    Search search;
    Encoded source;
    std::vector<Slot*> slots;  // Of the rows of the last step.
  };

  void start(const Task& task, Encoded source);
  void add_rows(Sentence& sentence);

  const Model& model_;
  Transformer transformer_;
  Cache cache_;
  std::list<Sentence> sentences_;  // Those that use the sketch are in front.
  std::vector<DecoderRow> rows_;
  std::vector<RowSummary> summaries_;
};

}  // namespace lenbeam
