// The sentences that one thread is decoding. They join and leave between any two steps.
#pragma once

#include <list>

#include "engine/search.h"
#include "engine/transformer.h"

namespace lenbeam {

// How much work a batch holds.
struct Load {
  int sentences = 0, rows = 0;
  int positions = 0;  // An estimate of those whose keys and values it will come to keep.

  void add(const Request& request) {
    const int live = request.rules.margin ? (request.beam + 1) / 2 : request.beam;  // On average.
    ++sentences;
    rows += live;
    // The source, a target as long, and half of that for each hypothesis's own branch.
    positions += request.source.size() * (4 + live) / 2;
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
