#include "cpu/given_logits.h"

#include <stdexcept>

namespace lenbeam {

std::vector<Candidate> search_step(const Kernels& kernels, const GivenLogits& given, int beam,
                                   int eos, const std::vector<int>& banned) {
  if (beam < 1 || beam > kMaxBeam) throw std::invalid_argument("the beam is out of range");
  const auto outside = [&](int token) { return token < 0 || token >= given.vocabulary; };
  if (outside(eos) || std::any_of(banned.begin(), banned.end(), outside))
    throw std::invalid_argument("EOS or a banned token lies outside the vocabulary");
  std::vector<RowSummary> rows(given.live);
  std::vector<Candidate> all, candidates;
  for (size_t sentence = 0; sentence < size_t(given.sentences); ++sentence) {
    const size_t first = sentence * given.live;
    for (int row = 0; row < given.live; ++row) {
      rows[row].reset(2 * beam, eos, banned);
      kernels.summarize(given.logits + (first + row) * given.vocabulary, given.vocabulary,
                        rows[row]);
    }
    if (!select_candidates(rows.data(), given.sums + first, given.live, beam,
                           given.eos_bonus[sentence], candidates))
      throw std::domain_error("the logits hold NaN or infinity");
    candidates.resize(2 * beam, {-INFINITY, -1, -1});
    all.insert(all.end(), candidates.begin(), candidates.end());
  }
  return all;
}

}  // namespace lenbeam
