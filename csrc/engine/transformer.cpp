#include "engine/transformer.h"

namespace lenbeam {

Transformer::Transformer(const Model& model, Worker& worker)
    : model_(model),
      worker_(worker),
      vocabulary_(model, worker),
      heads_(model.spec.heads()),
      state_buffer_(model.spec.width),
      normed_buffer_(model.spec.width),
      mixed_buffer_(heads_.query_total()),
      wide_buffer_(std::max({heads_.query_total() + 2 * heads_.total(), 2 * model.spec.cell_width(),
                             model.hidden_width, 2 * model.spec.width})) {}

std::vector<Encoded> Transformer::encode(const std::vector<const Source*>& sources,
                                         const Predictor* predictor,
                                         const std::function<bool()>& abandoned) {
  if (!model_.convolutions) return encode_tokens(sources, predictor, abandoned);
  const Audio& audio = sources[0]->audio;
  std::vector<Encoded> encoded(1);
  std::shared_ptr<const Memories>& memories = encoded[0].memories;
  encoded[0].length = audio.positions.size();
  if ((memories = audio.encoding->find(model_.number))) return encoded;
  if (!(memories = encode_audio(audio, abandoned))) return {};
  audio.encoding->keep(model_.number, memories);
  return encoded;
}

std::vector<Encoded> Transformer::encode_tokens(const std::vector<const Source*>& sources,
                                                const Predictor* predictor,
                                                const std::function<bool()>& abandoned) {
  const Stack& encoder = model_.encoder;
  const AttentionKernels& attention = model_.attention;
  const AttentionKernels& unkept = model_.kernels.float32_attention;
  const int inner = heads_.total();
  std::vector<int> starts = {0};
  int64_t pairs = 0;
  for (const auto* source : sources) {
    starts.push_back(starts.back() + source->size());
    pairs += source->size() * source->size();
  }
  const auto part = [&](Rows rows, size_t sentence) {
    return rows.slice(starts[sentence], sources[sentence]->size());
  };

  matrices_ = kEncoderMatrices;
  resize(starts.back());
  for (size_t i = 0; i < sources.size(); ++i)
    for (size_t position = 0; position < sources[i]->size(); ++position)
      embed(encoder, starts[i] + position, sources[i]->tokens[position], position);
  normalize_state(encoder.embedding_norm);

  for (const Layer& layer : encoder.layers) {
    worker_.between_layers();
    if (abandoned()) return {};
    const Attention& block = layer.self_attention;
    linear(*block.in, begin_block(block.norm), Epilogue::kStore, projected_);
    worker_.share(sources.size(), [&](int first, int end, Scratch& scratch) {
      for (int i = first; i < end; ++i) {
        const Rows rows = part(projected_, i);
        uint8_t* memory = scratch.memory.reserve(unkept.memory_bytes(heads_, rows.count));
        unkept.write_memory(rows.from_column(inner), rows.from_column(2 * inner), heads_, memory);
        unkept.attend_memory(rows, {memory, rows.count}, {}, heads_, block.bias, part(mixed_, i),
                             {}, scratch);
      }
    });
    worker_.clock.lap(kEncoderAttention, 2 * pairs * inner);
    end_block(block, mixed_);
    feed_forward(layer.feed_forward);
  }
  normalize_state(encoder.final_norm);

  const std::vector<Layer>& readers = model_.decoder.layers;
  std::vector<Encoded> encoded(sources.size());
  std::vector<std::shared_ptr<Memories>> memories(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    encoded[i].length = sources[i]->size();
    encoded[i].memories = memories[i] = std::make_shared<Memories>(readers.size());
  }
  for (size_t layer = 0; layer < readers.size(); ++layer) {
    linear(*readers[layer].cross_attention.source, state_, Epilogue::kStore, projected_);
    for (size_t i = 0; i < sources.size(); ++i) {
      const Rows rows = part(projected_, i);
      attention.write_memory(
          rows, rows.from_column(inner), heads_,
          (*memories[i])[layer].reserve(attention.memory_bytes(heads_, rows.count)));
    }
  }
  if (model_.length_head || predictor) predict_lengths(sources, starts, predictor, encoded);
  return encoded;
}

// All but attention is done a span of rows at a time, so that what it computes stays in the cache.
std::shared_ptr<const Memories> Transformer::encode_audio(const Audio& audio,
                                                          const std::function<bool()>& abandoned) {
  const int length = audio.positions.size(), inner = heads_.total();
  const size_t bytes = heads_.count * model_.attention.blocks_bytes(heads_.width, length);
  std::vector<float> biases;
  for (float count : audio.counts) biases.push_back(std::log(count));
  const WholeTeam whole(worker_.team);
  const Rows states = state_buffer_.rows(length), queries = mixed_buffer_.rows(length);
  const auto in_spans = [&](const auto& work) {
    for (int first = 0; first < length; first += state_.count) {
      resize(std::min(worker_.team.size() * kKeyBlock, length - first));
      state_ = states.slice(first, state_.count);
      mixed_ = queries.slice(first, state_.count);
      work(first);
    }
  };

  matrices_ = kEncoderMatrices;
  worker_.clock.lap(kRest);
  worker_.clock.lap(kEncoderMatrices, convolve(model_, audio, worker_, states));
  uint8_t* blocks = blocks_.reserve(bytes);
  for (const Layer& layer : model_.encoder.layers) {
    worker_.between_layers();
    if (abandoned()) return nullptr;
    const Attention& block = layer.self_attention;
    in_spans([&](int first) {
      linear(*block.in, begin_block(block.norm), Epilogue::kStore, projected_);
      write_blocks(projected_.from_column(inner), first, biases, blocks);
      worker_.share_rows(state_.count, [&](int top, int count, Scratch&) {
        for (int row = top; row < top + count; ++row)
          std::copy_n(projected_[row], inner, mixed_[row]);
      });
    });
    attend_within_window(queries, blocks);
    in_spans([&](int) {
      end_block(block, mixed_);
      feed_forward(layer.feed_forward);
    });
  }

  const std::vector<Layer>& readers = model_.decoder.layers;
  const std::shared_ptr<Memories> memories = model_.spare_memories->take();
  memories->resize(readers.size());
  in_spans([&](int first) {
    normalize_state(model_.encoder.final_norm);
    for (size_t layer = 0; layer < readers.size(); ++layer) {
      linear(*readers[layer].cross_attention.source, state_, Epilogue::kStore, projected_);
      write_blocks(projected_, first, biases, (*memories)[layer].reserve(bytes));
    }
  });
  return memories;
}

// For the positions from `first` on, where a block begins. The values follow the keys in each row.
void Transformer::write_blocks(Rows keys, int first, const std::vector<float>& biases,
                               uint8_t* memory) {
  const AttentionKernels& attention = model_.attention;
  const int width = heads_.width;
  const size_t bytes = attention.blocks_bytes(width, biases.size());
  worker_.share(ceil_div(keys.count, kKeyBlock) * heads_.count, [&](int index, int end, Scratch&) {
    for (; index < end; ++index) {
      const int top = index / heads_.count * kKeyBlock, head = index % heads_.count;
      const Rows own =
          keys.slice(top, std::min(kKeyBlock, keys.count - top)).from_column(head * width);
      attention.write_blocks(own, own.from_column(heads_.total()), width, &biases[first + top],
                             memory + head * bytes + attention.blocks_bytes(width, first + top));
    }
  });
}

// Replaces the queries with their results. It is shared by heads, and then by runs of queries.
void Transformer::attend_within_window(Rows queries, const uint8_t* memory) {
  constexpr int kRun = 120;  // Whole chunks of the kernel's, on every instruction set.
  const int length = queries.count, width = heads_.width, runs = ceil_div(length, kRun);
  const size_t bytes = model_.attention.blocks_bytes(width, length);
  worker_.clock.lap(kRest);
  worker_.share(heads_.count * runs, [&](int index, int end, Scratch& scratch) {
    for (; index < end; ++index) {
      const int head = index / runs, first = index % runs * kRun;
      const Rows run =
          queries.slice(first, std::min(kRun, length - first)).from_column(head * width);
      model_.attention.attend_blocks(run, {memory + head * bytes, length, width}, {}, run, {}, 0,
                                     scratch);
    }
  });
  worker_.clock.lap(kEncoderAttention, int64_t(2) * length * length * heads_.total());
}

void Transformer::predict_lengths(const std::vector<const Source*>& sources,
                                  const std::vector<int>& starts, const Predictor* predictor,
                                  std::vector<Encoded>& encoded) {
  const int width = model_.spec.width;
  const Rows features = input_of_width(2 * width);
  int row = 0;
  for (const auto* source : sources) {
    for (int token : source->tokens) {
      std::copy_n(state_[row], width, features[row]);
      model_.encoder.embedding.copy(token, width, features[row++] + width);
    }
  }
  const auto run = [&](const HeadWeights& weights) {
    LengthHead& head = length_heads_.try_emplace(&weights, model_.kernels, weights).first->second;
    head.run(features, starts, worker_.scratch);
    for (size_t i = 0; i < encoded.size(); ++i) encoded[i].predicted_length = head.lengths[i];
    return head.scores;
  };
  const Rows scores = model_.length_head ? run(*model_.length_head) : Rows{};
  if (predictor) run(predictor->head);
  const Rows biases = normed_.slice(0, encoded.size());
  for (const Layer& layer : model_.decoder.layers) {
    if (!layer.connection.scores) return;
    linear(*layer.connection.scores, scores, Epilogue::kStore, biases);
    for (size_t i = 0; i < encoded.size(); ++i) {
      std::vector<float>& kept = encoded[i].connection_biases;
      kept.insert(kept.end(), biases[i], biases[i] + width);
    }
  }
}

float Transformer::predict_length(const Source& prompt, const std::vector<float>& states,
                                  const Predictor& predictor) {
  const int width = model_.spec.width, count = prompt.size();
  resize(count);
  for (int row = 0; row < count; ++row)
    std::copy_n(&states[size_t(row) * width], width, state_[row]);
  std::vector<Encoded> encoded(1);
  predict_lengths({&prompt}, {0, count}, &predictor, encoded);
  return encoded[0].predicted_length;
}

void Transformer::step(const std::vector<DecoderRow>& rows, RowSummary* summaries) {
  matrices_ = kDecoderMatrices;
  begin_rows(rows);
  for (size_t layer = 0; layer < model_.decoder.layers.size(); ++layer) run_layer(rows, layer);
  normalize_state(model_.decoder.final_norm);
  worker_.between_layers();
  project(rows, summaries);
}

// Its matrices count as an encoder's, whose work it does.
Rows Transformer::read(const std::vector<DecoderRow>& rows, bool wants_states) {
  const size_t last = model_.decoder.layers.size() - 1;
  matrices_ = kEncoderMatrices;
  begin_rows(rows);
  for (size_t layer = 0; layer < last; ++layer) run_layer(rows, layer);
  if (!wants_states) {
    write_nodes(rows, last);
    return {};
  }
  run_layer(rows, last);
  normalize_state(model_.decoder.final_norm);
  return state_;
}

void Transformer::begin_rows(const std::vector<DecoderRow>& rows) {
  const Stack& decoder = model_.decoder;
  resize(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    embed(decoder, row, rows[row].token, rows[row].position);
    if (decoder.least_remaining) encode_length(row, rows[row].remaining);
  }
  normalize_state(decoder.embedding_norm);
  first_rows_.clear();
  for (size_t row = 0; row < rows.size(); ++row)
    if (!row || rows[row].source != rows[row - 1].source) first_rows_.push_back(row);
  first_rows_.push_back(rows.size());
  if (!model_.spec.ssru) ancestry_.trace(rows, first_rows_);
}

void Transformer::run_layer(const std::vector<DecoderRow>& rows, size_t layer) {
  const Layer& weights = model_.decoder.layers[layer];
  worker_.between_layers();
  model_.spec.ssru ? recur(rows, layer) : attend_ancestors(rows, layer);
  if (weights.cross_attention.in) attend_sources(rows, layer);
  feed_forward(weights.feed_forward);
  if (weights.connection.state) connect(rows, layer);
}

void Transformer::project(const std::vector<DecoderRow>& rows, RowSummary* summaries) {
  shortlists_.clear();
  for (const DecoderRow& row : rows)
    shortlists_.insert(shortlists_.end(), row.summaries, &row.source->shortlist);
  const Rows states = normed_buffer_.rows(shortlists_.size());
  for (size_t row = 0, next = 0; row < rows.size(); ++row)
    for (int copy = 0; copy < rows[row].summaries; ++copy)
      std::copy_n(state_[row], state_.stride, states[next++]);
  spread(states, model_.spec.width);
  vocabulary_.project(states, shortlists_.data(), summaries);
}

void Transformer::resize(int count) {
  state_ = state_buffer_.rows(count);
  normed_ = normed_buffer_.rows(count);
  projected_ = wide_buffer_.rows(count);
  mixed_ = mixed_buffer_.rows(count);
}

// Overwrites `projected_`. The rows get the zeros that a matrix's input is padded with.
Rows Transformer::input_of_width(int width) {
  for (int row = 0; row < projected_.count; ++row)
    std::fill(projected_[row] + width, projected_[row] + round_up(width, kRowPadding), 0);
  return projected_;
}

// Writes the padding too, which clears any NaN that a failed sentence left in the row.
void Transformer::embed(const Stack& stack, int row, int token, int position) {
  const int padded = round_up(model_.spec.width, kRowPadding);
  float* to = state_[row];
  stack.embedding.copy(token, model_.spec.width, to);
  const bool is_zero = model_.spec.zero_start && &stack == &model_.decoder && !position;
  std::fill(to + (is_zero ? 0 : model_.spec.width), to + padded, 0);
  if (stack.positions && token != model_.spec.unplaced)
    std::transform(to, to + padded, (*stack.positions)[position], to, std::plus<>());
}

void Transformer::encode_length(int row, Remaining remaining) {
  const auto look_up = [](const Table& table, float length) {
    return table[length > 0 ? int(std::min(length, float(table.count - 1))) : 0];
  };
  const float* least = look_up(*model_.decoder.least_remaining, remaining.least);
  const float* most = look_up(*model_.decoder.most_remaining, remaining.most);
  for (int column = 0; column < model_.spec.width; ++column)
    state_[row][column] += least[column] + most[column];
}

void Transformer::normalize(const Norm& norm, Rows in, Rows out) {
  if (in.count < 2 * Worker::kManyRowsEach) return model_.kernels.normalize(norm, in, out);
  worker_.share_rows(in.count, [&](int first, int count, Scratch&) {
    model_.kernels.normalize(norm, in.slice(first, count), out.slice(first, count));
  });
}

void Transformer::normalize_state(const Norm& norm) {
  if (norm.gain) normalize(norm, state_, state_);
}

Rows Transformer::begin_block(const Norm& norm) {
  if (!model_.spec.pre_norm) return state_;
  normalize(norm, state_, normed_);
  spread(normed_, model_.spec.width);
  return normed_;
}

template <class Block>
void Transformer::end_block(const Block& block, Rows in) {
  if (block.branch_norm.gain) {
    linear(*block.out, in, Epilogue::kStore, normed_);
    normalize(block.branch_norm, normed_, normed_);
    for (int row = 0; row < state_.count; ++row)
      std::transform(state_[row], state_[row] + model_.spec.width, normed_[row], state_[row],
                     std::plus<>());
  } else {
    linear(*block.out, in, Epilogue::kAdd, state_);
  }
  if (!model_.spec.pre_norm) normalize_state(block.norm);
}

// Readies a matrix's input, in a model whose weights expect the Hadamard transform.
void Transformer::spread(Rows rows, int width) {
  if (!model_.spec.hadamard) return;
  worker_.share_rows(rows.count, [&](int first, int count, Scratch&) {
    model_.kernels.hadamard(rows.slice(first, count), width);
  });
}

void Transformer::feed_forward(const FeedForward& block) {
  const Rows in = begin_block(block.norm), hidden = input_of_width(block.in->outputs);
  linear(*block.in, in, model_.spec.activation, hidden);
  if (block.linear) linear(*block.linear, in, Epilogue::kMultiply, hidden);
  spread(hidden, block.in->outputs);
  end_block(block, hidden);
}

void Transformer::connect(const std::vector<DecoderRow>& rows, size_t layer) {
  const int width = model_.spec.width;
  for (size_t row = 0; row < rows.size(); ++row) {
    float* state = state_[row];
    std::copy_n(state, round_up(width, kRowPadding), normed_[row]);
    const float* bias = &rows[row].source->connection_biases[layer * width];
    std::transform(state, state + width, bias, state, std::plus<>());
  }
  linear(*model_.decoder.layers[layer].connection.state, normed_, Epilogue::kAdd, state_);
}

// In order, since a row may continue the one before it.
void Transformer::recur(const std::vector<DecoderRow>& rows, size_t layer) {
  const Attention& block = model_.decoder.layers[layer].self_attention;
  const int width = model_.spec.cell_width();
  const auto cells = [&](const Node* node) {
    return node ? reinterpret_cast<float*>(node->data) + layer * width : nullptr;
  };
  linear(*block.in, begin_block(block.norm), Epilogue::kStore, projected_);
  for (size_t row = 0; row < rows.size(); ++row) {
    const Node* node = rows[row].node;
    model_.kernels.recur(projected_[row], width, cells(node->parent), cells(node), state_[row]);
  }
  if (!model_.spec.pre_norm) normalize_state(block.norm);
}

// It leaves the queries in `projected_`.
void Transformer::write_nodes(const std::vector<DecoderRow>& rows, size_t layer) {
  const Attention& block = model_.decoder.layers[layer].self_attention;
  const size_t offset = layer * model_.attention.node_bytes(heads_);
  linear(*block.in, begin_block(block.norm), Epilogue::kStore, projected_);
  const auto write = [&](int first, int count, Scratch&) {
    for (int row = first; row < first + count; ++row) {
      if (block.turns) turn(block, row, rows[row].position);
      model_.attention.write_node(projected_[row] + heads_.query_total(), heads_,
                                  rows[row].node->data + offset);
    }
  };
  // Without the turns, it is too little work to share.
  block.turns ? worker_.share_rows(rows.size(), write) : write(0, rows.size(), worker_.scratch);
}

void Transformer::turn(const Attention& block, int row, int position) {
  const Spec& spec = model_.spec;
  const auto turn_of = [&](int part) {
    return Turn{(*block.turns)[position], block.head_gains ? (*block.head_gains)[part] : nullptr,
                spec.head_norm_first, spec.unpadded_head_width, spec.norm_epsilon};
  };
  float *queries = projected_[row], *keys = queries + heads_.query_total();
  model_.kernels.turn_heads(queries, spec.head_count, heads_.width, turn_of(0));
  model_.kernels.turn_heads(keys, heads_.count, heads_.width, turn_of(1));
  // The keys have outliers too. The same transform of both sides changes no score.
  if (spec.hadamard && heads_.width % kHadamardBlock == 0)
    model_.kernels.hadamard(projected_.slice(row, 1), heads_.query_total() + heads_.total());
}

void Transformer::attend_ancestors(const std::vector<DecoderRow>& rows, size_t layer) {
  const Attention& block = model_.decoder.layers[layer].self_attention;
  const AttentionKernels& attention = model_.attention;
  const size_t offset = layer * attention.node_bytes(heads_);
  write_nodes(rows, layer);  // All of them first, since a row may read those before it.
  worker_.share(ancestry_.groups.size(), [&](int index, int end, Scratch& scratch) {
    for (; index < end; ++index) {
      const Ancestry::Group& group = ancestry_.groups[index];
      const DecoderRow& first = rows[group.first];
      KeptWeights kept = {};
      if (first.attention && model_.spec.is_decoder_only()) {  // Its source is among its ancestors.
        kept = first.source->kept;
        kept.sums = first.attention;
        kept.parts = &first.source->parts[layer * model_.spec.head_count];
      }
      attention.attend_nodes(projected_.slice(group.first, group.count), group.kin, group.ahead,
                             offset, heads_, block.bias, mixed_.slice(group.first, group.count),
                             kept, scratch);
    }
  });
  int64_t pairs = 0;
  for (const DecoderRow& row : rows) pairs += row.position + 1;
  worker_.clock.lap(kSelfAttention, 2 * pairs * heads_.query_total());
  spread(mixed_, heads_.query_total());
  end_block(block, mixed_);
}

void Transformer::attend_sources(const std::vector<DecoderRow>& rows, size_t layer) {
  const Attention& block = model_.decoder.layers[layer].cross_attention;
  linear(*block.in, begin_block(block.norm), Epilogue::kStore, projected_);
  model_.convolutions ? attend_windows(rows, layer) : attend_sentences(rows, layer);
  int64_t pairs = 0;
  for (const DecoderRow& row : rows) pairs += row.source->length;
  worker_.clock.lap(kCrossAttention, 2 * pairs * heads_.total());
  end_block(block, mixed_);
}

void Transformer::attend_sentences(const std::vector<DecoderRow>& rows, size_t layer) {
  const AttentionKernels& attention = model_.attention;
  const int sentences = first_rows_.size() - 1;
  // Looked up in one go, since each lookup misses the cache several times.
  memories_.clear();
  for (int sentence = 0; sentence < sentences; ++sentence) {
    const Encoded& source = *rows[first_rows_[sentence]].source;
    memories_.push_back({(*source.memories)[layer].data(), source.length});
  }
  worker_.share(sentences, [&](int sentence, int end, Scratch& scratch) {
    for (; sentence < end; ++sentence) {
      const int first = first_rows_[sentence], count = first_rows_[sentence + 1] - first;
      KeptWeights kept = {};
      if (rows[first].attention) {
        kept = rows[first].source->kept;
        kept.sums = rows[first].attention;
        kept.parts = &rows[first].source->parts[layer * heads_.count];
      }
      const Memory next = sentence + 1 < end ? memories_[sentence + 1] : Memory{};
      attention.attend_memory(projected_.slice(first, count), memories_[sentence], next, heads_, {},
                              mixed_.slice(first, count), kept, scratch);
    }
  });
}

// Shared by heads too, but for a window whose heads add their weights to one sum.
void Transformer::attend_windows(const std::vector<DecoderRow>& rows, size_t layer) {
  const int width = heads_.width;
  const auto attend = [&](int window, int head, Scratch& scratch) {
    const int first = first_rows_[window], count = first_rows_[window + 1] - first;
    const Encoded& source = *rows[first].source;
    const size_t length = source.length, bytes = model_.attention.blocks_bytes(width, length);
    const BlockHead blocks = {&(*source.memories)[layer][head * bytes], source.length, width};
    const int part = rows[first].attention ? source.parts[layer * heads_.count + head] : -1;
    Rows weights = {nullptr, count, source.kept.part_count * length};
    if (part >= 0) weights.data = rows[first].attention + part * length;
    model_.attention.attend_blocks(projected_.slice(first, count).from_column(head * width), blocks,
                                   {}, mixed_.slice(first, count).from_column(head * width),
                                   weights, source.kept.share, scratch);
  };
  const int windows = first_rows_.size() - 1;
  worker_.share(windows * heads_.count, [&](int index, int end, Scratch& scratch) {
    for (; index < end; ++index) {
      const int window = index / heads_.count, head = index % heads_.count;
      if (rows[first_rows_[window]].source->kept.part_count != 1)
        attend(window, head, scratch);
      else if (head == 0)
        for (int each = 0; each < heads_.count; ++each) attend(window, each, scratch);
    }
  });
}

void Transformer::linear(const Matrix& matrix, Rows in, Epilogue epilogue, Rows out) {
  worker_.clock.lap(kRest);
  worker_.clock.lap(matrices_, worker_.linear(model_.kernels, matrix, in, epilogue, out));
}

}  // namespace lenbeam
