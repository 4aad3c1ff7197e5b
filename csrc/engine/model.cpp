#include "engine/model.h"

#include <atomic>
#include <stdexcept>

namespace lenbeam {
namespace {

constexpr int kAnySize = 0;
constexpr unsigned kRowsBetweenDrops = 32;

std::atomic<uint64_t> models_made = 0;

void require(bool holds, const std::string& name) {
  if (!holds)
    throw std::invalid_argument("the weight " + name + " is missing or has the wrong shape");
}

bool fits(int size, int wanted) { return wanted == kAnySize || size == wanted; }

HeadWeights find_head(const Weights& weights, const std::string& name, int width) {
  const auto required = [&](const std::string& part, int count, int columns) {
    const Table* found = weights.table(name + part, count, columns);
    require(found, name + part);
    return found;
  };
  HeadWeights head = {};
  head.join = weights.matrix(name + ".join", kAnySize, 2 * width);
  head.ratio = *(*required(".ratio", 1, 1))[0];
  if (weights.matrices.count(name + ".conv")) {
    head.conv = weights.matrix(name + ".conv", kConvChannels, kConvTaps * head.join->outputs);
    require(head.conv->precision == Precision::kFloat32, name + ".conv");
    head.pooled = weights.matrix(name + ".pooled", kLengthClasses, kPoolWindows * kConvChannels);
    head.out = weights.matrix(name + ".out", kLengthClasses, 2 * kLengthClasses);
    head.by_source_length = required(".by_source_length", kLengthClasses, kLengthClasses);
  } else {
    head.amount = weights.matrix(name + ".amount", 1, head.join->outputs);
    head.log_spread = *(*required(".log_spread", 1, 1))[0];
  }
  return head;
}

}  // namespace

Table::Table(int count, int columns, const void* packed)
    : count(count),
      columns(columns),
      stride(round_up(columns, kRowPadding) + kMaxLanes),
      bytes(count * stride * sizeof(float)),
      values(static_cast<const float*>(packed)) {}

Table::Table(const float* from, int count, int columns) : Table(count, columns, nullptr) {
  owned_ = Buffer<float>::zeros(count * stride);
  values = owned_.data();
  if (from) set_rows(from, 0, count);
}

void Table::set_rows(const float* from, int first, int rows) {
  for (size_t row = 0; row < size_t(rows); ++row)
    std::copy_n(from + row * columns, columns, &owned_[(first + row) * stride]);
}

void Embedding::copy(int token, int width, float* to) const {
  if (rows) {
    const auto* levels =
        reinterpret_cast<const int8_t*>(rows->packed) + size_t(token) * rows->words * 4;
    const float *factors = (*table)[0], *terms = (*table)[1], scale = rows->scales[token];
    for (int i = 0; i < width; ++i)
      to[i] = levels[i] * scale * rows->balance[i] * factors[i] + terms[i];
    return;
  }
  if (drops_pages) {
    static std::atomic<unsigned> rows_read = 0;
    if (++rows_read % kRowsBetweenDrops == 0) drop_mapped_pages(table->values, table->bytes);
  }
  const float* row = (*table)[token];
  if (!halved) return void(std::copy_n(row, width, to));
  for (int i = 0; i < width; ++i) {
    uint16_t half;
    std::memcpy(&half, reinterpret_cast<const char*>(row) + 2 * i, 2);
    const uint32_t bits = uint32_t(half) << 16;
    std::memcpy(to + i, &bits, 4);
  }
}

std::vector<int> Lexicon::candidates(const SearchRequest& request, int eos) const {
  constexpr int kMultiple = 8;
  std::vector<uint64_t> chosen(ceil_div(rows->outputs, 64));
  int count = 0;
  const auto add = [&](int token) {
    count += !(chosen[token / 64] >> token % 64 & 1);
    chosen[token / 64] |= uint64_t(1) << token % 64;
  };
  for (int token : request.source.tokens) {
    std::for_each(tokens + starts[token], tokens + starts[token + 1], add);
    if (copies) add(token);
  }
  std::for_each(request.prefix.tokens.begin(), request.prefix.tokens.end(), add);
  add(eos);
  for (int token = 0; token < rows->outputs && (token < first || count % kMultiple); ++token)
    add(token);
  std::vector<int> found;
  found.reserve(count);
  for (size_t word = 0; word < chosen.size(); ++word)
    for (uint64_t bits = chosen[word]; bits; bits &= bits - 1)
      found.push_back(64 * word + __builtin_ctzll(bits));
  return found;
}

Model::Model(const Kernels& kernels, const Spec& spec, Precision precision, Weights weights)
    : kernels(kernels),
      attention(precision == Precision::kInt8 ? kernels.int8_attention : kernels.float32_attention),
      spec(spec),
      number(++models_made),
      weights_(std::move(weights)) {
  if (spec.heads().width % kMaxLanes) throw std::invalid_argument("heads are not padded");
  if (weights_.matrices.count("length_head.join"))
    length_head = find_head(weights_, "length_head", spec.width);
  encoder = stack("encoder", spec.encoder_layers, spec.max_source, false);
  decoder = stack("decoder", spec.decoder_layers, spec.max_target, true);
  if (spec.mel_bins) {
    const int padded = round_up(spec.width, kRowPadding);
    convolutions = {weights_.matrix("convolutions.first", spec.width, kConvTaps * spec.mel_bins),
                    weights_.matrix("convolutions.second", spec.width, kConvTaps * padded)};
    require(encoder.positions, "encoder.positions");
  }
  vocabulary = weights_.matrix("output", decoder.embedding.count(), spec.inputs(spec.width));
  vocabulary_mean = weights_.table("output_mean", 1, vocabulary->inputs);
  require(vocabulary_mean, "output_mean");
  if (const auto list = weights_.tables.find("shortlist"); list != weights_.tables.end()) {
    const auto* numbers = reinterpret_cast<const int32_t*>(list->second.values);
    lexicon = {weights_.matrix("shortlist.rows", vocabulary->outputs, spec.width), numbers[0],
               bool(numbers[1]), numbers + 2, numbers + 3 + encoder.embedding.count()};
  }
  for (const auto& [name, matrix] : weights_.matrices) bytes += matrix.bytes;
  if (lexicon) bytes -= vocabulary->bytes + lexicon->rows->bytes;
  if (spec.eos < 0 || spec.eos >= vocabulary->outputs)
    throw std::invalid_argument("EOS lies outside the vocabulary");
}

const Matrix* Weights::matrix(const std::string& name, int outputs, int inputs) const {
  const auto found = matrices.find(name);
  require(found != matrices.end(), name);
  require(fits(found->second.outputs, outputs) && found->second.inputs == inputs, name);
  return &found->second;
}

const Table* Weights::table(const std::string& name, int count, int columns) const {
  const auto found = tables.find(name);
  if (found == tables.end()) return nullptr;
  require(fits(found->second.count, count) && found->second.columns == columns, name);
  return &found->second;
}

Norm Model::norm(const std::string& name) const {
  const Table* gain_and_bias = weights_.table(name, 2, spec.width);
  if (!gain_and_bias) return {};
  return {(*gain_and_bias)[0], (*gain_and_bias)[1], spec.width, spec.norm_epsilon,
          spec.centred_norm};
}

void Model::add_rotary(Attention& block, const std::string& name, int window) const {
  const std::string turns = window ? "decoder.window_turns" : "decoder.turns";
  block.turns = weights_.table(turns, spec.max_source + spec.max_target, spec.head_width);
  require(block.turns && spec.head_width % (2 * kMaxLanes) == 0, turns);
  block.head_gains = weights_.table(name + ".head_gains", 2, spec.head_width);
  block.branch_norm = norm(name + ".branch_norm");
  block.bias.window = window;
}

Stack Model::stack(const std::string& name, int layers, int max_length, bool is_decoder) {
  const int width = spec.width, inner = spec.heads().query_total();
  const int projected = inner + 2 * spec.heads().total(), inputs = spec.inputs(width);
  Stack stack = {};
  const Table* halved = weights_.table(name + ".halved_embedding", kAnySize, ceil_div(width, 2));
  stack.embedding = {halved ? halved : weights_.table(name + ".embedding", kAnySize, width),
                     bool(halved)};
  if (const Table* tied = weights_.table(name + ".tied_embedding", 2, width))
    stack.embedding = {tied, false, weights_.matrix("shortlist.rows", kAnySize, width)};
  if (!stack.embedding.table && is_decoder) stack.embedding = encoder.embedding;
  require(stack.embedding.table, name + ".embedding");
  // Only such a model does enough for each token to hide the cost of a page fault.
  stack.embedding.drops_pages = spec.is_decoder_only() && stack.embedding.table->is_mapped;
  stack.positions = weights_.table(name + ".positions", max_length, width);
  stack.least_remaining = weights_.table(name + ".length_encoder.least", max_length, width);
  stack.most_remaining = weights_.table(name + ".length_encoder.most", max_length, width);
  require(!stack.least_remaining || stack.most_remaining, name + ".length_encoder.most");
  stack.embedding_norm = norm(name + ".embedding_norm");
  stack.final_norm = norm(name + ".final_norm");
  const Table* bias = weights_.table(name + ".position_bias", spec.head_count, 2 * max_length - 1);

  for (int index = 0; index < layers; ++index) {
    const std::string prefix = name + ".layers." + std::to_string(index) + ".";
    const auto block_norm = [&](const std::string& block) {
      const Norm found = norm(prefix + block + ".norm");
      require(found.gain, prefix + block + ".norm");
      return found;
    };
    Layer layer = {};
    Attention& own = layer.self_attention;
    if (is_decoder && spec.ssru) {
      own.norm = block_norm("recurrence");
      own.in =
          weights_.matrix(prefix + "recurrence.candidate_forget", 2 * spec.cell_width(), width);
    } else {
      own = {block_norm("self_attention"),
             weights_.matrix(prefix + "self_attention.query_key_value", projected, inputs), nullptr,
             weights_.matrix(prefix + "self_attention.out", width, spec.inputs(inner))};
    }
    if (bias) own.bias = {(*bias)[0] + max_length - 1, bias->stride};
    const std::string relative = prefix + "self_attention.relative_";
    if (const Table* keys = weights_.table(relative + "keys", kAnySize, spec.head_width)) {
      const Table* values = weights_.table(relative + "values", keys->count, spec.head_width);
      require(values && keys->count % 2, relative + "values");
      const int reach = keys->count / 2;
      own.bias = {nullptr, keys->stride, (*keys)[reach], (*values)[reach], reach};
    }
    if (spec.is_decoder_only())
      add_rotary(own, prefix + "self_attention", spec.windows.at(index));
    else if (is_decoder)
      layer.cross_attention = {
          block_norm("cross_attention"),
          weights_.matrix(prefix + "cross_attention.query", inner, width),
          weights_.matrix(prefix + "cross_attention.key_value", 2 * inner, width),
          weights_.matrix(prefix + "cross_attention.out", width, inner)};
    const Matrix* hidden = weights_.matrix(prefix + "feed_forward.hidden", hidden_width, inputs);
    hidden_width = hidden->outputs;
    const std::string linear = prefix + "feed_forward.linear";
    layer.feed_forward = {
        block_norm("feed_forward"), hidden,
        weights_.matrices.count(linear) ? weights_.matrix(linear, hidden_width, inputs) : nullptr,
        weights_.matrix(prefix + "feed_forward.out", width, spec.inputs(hidden_width)),
        norm(prefix + "feed_forward.branch_norm")};
    if (weights_.matrices.count(prefix + "connection.state")) {
      require(length_head.has_value(), "length_head.join");
      layer.connection = {weights_.matrix(prefix + "connection.state", width, width),
                          weights_.matrix(prefix + "connection.scores", width, kLengthClasses)};
    }
    stack.layers.push_back(layer);
  }
  return stack;
}

Predictor::Predictor(const Model& model, Weights given)
    : weights(std::move(given)), head(find_head(weights, "predictor", model.spec.width)) {
  if (!weights.matrices.count("sketch.down")) return;
  const int width = model.vocabulary->inputs, tokens = model.vocabulary->outputs;
  const Matrix* down = weights.matrix("sketch.down", kAnySize, width);
  const Matrix* up = weights.matrix("sketch.up", kAnySize, down->outputs);
  const Table* ranked = weights.table("sketch.tokens", 1, up->outputs);
  require(ranked, "sketch.tokens");
  sketch = {down, up, weights.matrix("sketch.rows", tokens, width),
            reinterpret_cast<const int32_t*>(ranked->values)};
}

}  // namespace lenbeam
